import { describe, expect, it } from 'vitest';
import { Annotation } from '../../../src/api/names.js';
import { hasOurMetadata, releaseMove, releaseNotes } from '../../../src/control-plane/handover/release.js';
import { controllerFor, differences } from '../../../src/control-plane/handover/shadow.js';
import { checkedTakeoverMove, takeoverMove } from '../../../src/control-plane/handover/takeover.js';
import { observe } from '../../../src/control-plane/observe/observation.js';
import { plan } from '../../../src/control-plane/plan.js';
import { DEFAULT_GRACE } from '../../../src/objects/last-known.js';
import {
  ago,
  booting,
  conditions,
  dead,
  draining,
  find,
  marked,
  planOf,
  set,
  site,
  times,
  without,
} from '../../support/snapshot.js';

const { paused, handover, intent, initialized } = Annotation;
const planeOf = (snapshot) => find(snapshot, 'KubeadmControlPlane');
const claim = (secondsLeft) => JSON.stringify({ action: 'createMachine', expiresAt: ago(-secondsLeft) });

function upstreams({ annotations = {}, states = {}, ...options } = {}) {
  const snapshot = site(options);
  const plane = planeOf(snapshot);
  Object.assign(plane.metadata.annotations, annotations);
  const reported = conditions({ Paused: 'False', ...states }).map((one) => ({ ...one, observedGeneration: 2 }));
  plane.status = { observedGeneration: 2, conditions: reported };
  return snapshot;
}

const ours = (annotations = {}, options = {}) =>
  upstreams({ annotations: { [paused]: 'quorate', ...annotations }, states: { Paused: 'True' }, ...options });
const takeover = (snapshot) => takeoverMove(planeOf(snapshot)) ?? checkedTakeoverMove(planOf(snapshot));
const release = (snapshot) => releaseMove(planeOf(snapshot), Date.parse(snapshot.takenAt));
const annotating = (annotations) => ({ metadata: { annotations } });
const worker = (snapshot) => plan(observe(snapshot, { grace: DEFAULT_GRACE, scope: 'handedOver' }));
const pausingTemplate = { 'machineTemplate.metadata': { annotations: { [paused]: 'quorate' } } };

describe('takeover', () => {
  it('stops upstream, waits for its word, checks again, and only then starts Quorate', () => {
    const begun = { [paused]: 'quorate', [handover]: 'takeover' };
    expect(takeover(upstreams())).toEqual({ action: 'write', edit: annotating(begun) });
    const undo = annotating({ [paused]: null, [handover]: null });
    expect(takeover(upstreams({ annotations: begun }))).toMatchObject({ action: 'wait', undo });
    expect(takeover(ours(begun))).toEqual({ action: 'write', edit: annotating({ [handover]: null }) });
    expect(takeover(ours(begun, { machines: [{}, {}, {}, booting] }))).toMatchObject({ action: 'refuse', undo });
    expect(takeover(ours())).toEqual({ action: 'done' });
  });

  it('does not take a pause that was reported for an older generation', () => {
    const edited = set(ours({ [handover]: 'takeover' }), 'management.1.metadata.generation', 3);
    expect(takeover(edited).action).toBe('wait');
  });

  it('calls off a release that was cut short, and never gives back while a step may be in flight', () => {
    const snapshot = ours({ [handover]: 'release', [intent]: claim(20) }, { machines: [{}, {}, dead] });
    expect(takeover(snapshot)).toEqual({ action: 'write', edit: annotating({ [handover]: null }) });
  });

  it("takes back its own hold, and not someone else's pause", () => {
    const snapshot = upstreams({ annotations: { [paused]: 'true', [handover]: 'takeover' } });
    expect(takeover(snapshot).undo).toEqual(annotating({ [handover]: null }));
  });

  it('clears the wait that a killed attempt left', () => {
    const { undo } = takeover(upstreams({ states: { Waiting: 'True Handover', RollingOut: 'True' } }));
    expect(undo.status.conditions.map(({ type }) => type)).toEqual(['Paused', 'RollingOut']);
  });

  it.each(['takeover', 'release'])('leaves the worker standing still during a %s', (command) => {
    const due = { spec: { version: 'v1.33.5' } };
    expect(worker(ours({}, due)).next.action).toBe('createMachine');
    expect(worker(ours({ [handover]: command }, due))).toMatchObject({ next: { code: 'Handover' }, housekeeping: [] });
  });

  const third = (traits) => upstreams({ machines: [{}, {}, traits] });
  it.each([
    ['Quorate would replace m1, which differs in spec.version', upstreams({ spec: { version: 'v1.33.5' } })],
    ['it has 3 of 5 Machines', upstreams({ spec: { replicas: 5 } })],
    ['m3 is joining', third(booting)],
    ['m3 is being deleted', third(draining)],
    ['RollingOut is True', upstreams({ states: { RollingOut: 'True' } })],
    ['behind generation 3', set(upstreams(), 'management.1.metadata.generation', 3)],
    ['remediation is in progress', upstreams({ annotations: { [Annotation.remediationInProgress]: '{}' } })],
    [
      'topology is being upgraded',
      set(upstreams(), 'management.0.metadata.annotations', { [Annotation.upgradeStep]: 'v1.34.0' }),
    ],
    ['a step is in flight', upstreams({ annotations: { [intent]: claim(20) } })],
    ['m3 is unhealthy: Node m3 is unreachable', third(dead)],
    ['m3 is unhealthy: its Node is not ready', third({ node: 'False' })],
    ['m3 is unhealthy: its health check failed', third(marked)],
    ['the kube-scheduler pod is not ready', third({ failing: 'kube-scheduler' })],
    ['the alarm NOSPACE', third({ member: { alarms: ['NOSPACE'] } })],
    ['its etcd member is unreachable', third({ member: { health: 'unknown' } })],
    ['cluster could not be read: refused', set(upstreams(), 'workload', { error: 'refused' })],
    ['etcd could not be read: refused', set(upstreams(), 'workload.etcd', { error: 'refused' })],
    ['Host could not be read', set(upstreams(), 'unread', [{ kind: 'Host', error: 'forbidden' }])],
    ['m3 is being updated in place', third({ annotations: { [Annotation.updateInProgress]: '' } })],
    ['not initialised', upstreams({ machines: [], initialized: false })],
    ['It is being deleted', set(upstreams(), 'management.0.metadata.deletionTimestamp', ago(1))],
    ['Someone else has paused it', upstreams({ annotations: { [paused]: '' } })],
    ['Cluster site is paused', set(upstreams(), 'management.0.spec.paused', true)],
    ['still reports an earlier pause', upstreams({ states: { Paused: 'True' } })],
    ['pauses every Machine', upstreams({ spec: pausingTemplate })],
    ['pauses m3', third({ annotations: { [paused]: '' } })],
    ['site-ca', without(upstreams(), 'site-ca')],
    ['would not leave it as it is', upstreams({ strays: [{ health: 'unknown', connected: false }] })],
  ])('refuses, and writes nothing: %s', (words, snapshot) => {
    const { action, reasons, undo } = takeover(snapshot);
    expect([action, undo]).toEqual(['refuse', undefined]);
    expect(reasons.join('\n')).toContain(words);
  });

  it('accepts a Machine whose in-place update has ended since a release', () => {
    const record = JSON.stringify({ fromVersion: 'v1.33.3', version: 'v1.33.4' });
    expect(takeover(third({ annotations: { [Annotation.inPlaceUpdate]: record } })).action).toBe('write');
  });

  it('accepts external etcd', () => {
    expect(takeover(upstreams({ external: true })).action).toBe('write');
  });
});

describe('release', () => {
  it('drops what would go stale, and keeps the record of initialisation', () => {
    const passing = { [intent]: claim(0), [Annotation.unreachableSince]: ago(9), [handover]: 'takeover' };
    const dropped = Object.fromEntries([paused, ...Object.keys(passing)].map((name) => [name, null]));
    expect(release(ours({ ...passing, [initialized]: 'true' }))).toEqual({
      action: 'write',
      edit: annotating(dropped),
    });
  });

  it('holds Quorate while a step may still write, and lets it go on when it gives up', () => {
    const live = { [intent]: claim(1) };
    expect(release(ours(live)).edit).toEqual(annotating({ [handover]: 'release' }));
    const undo = annotating({ [handover]: null });
    expect(release(ours({ ...live, [handover]: 'release' }))).toMatchObject({ action: 'wait', undo });
  });

  it('clears the conditions that are left when something else has removed the annotation', () => {
    const resumed = upstreams({
      states: { Waiting: 'True', Available: 'True', Blocked: 'False', NeedsAttention: 'True' },
    });
    expect(release(resumed).edit.status.conditions.map(({ type }) => type)).toEqual(['Paused', 'Available']);
    const clean = upstreams({ annotations: { [initialized]: 'true' } });
    expect(release(clean)).toEqual({ action: 'done' });
    const others = upstreams({ annotations: { [paused]: 'true' } });
    expect([resumed, ours(), clean, others].map(planeOf).map(hasOurMetadata)).toEqual([true, true, false, false]);
  });

  it('refuses an annotation that the topology would put back', () => {
    const snapshot = ours({}, { spec: pausingTemplate });
    expect(release(snapshot).action).toBe('write');
    planeOf(snapshot).metadata.labels = { 'topology.cluster.x-k8s.io/owned': '' };
    expect(release(snapshot)).toEqual({ action: 'refuse', reasons: [expect.stringContaining('put back')] });
  });

  it('warns of a Machine that only its stamp keeps current', () => {
    const { stamp } = planOf(site()).state;
    const altered = site({ machines: [{ version: 'v1.33.3', annotations: { [Annotation.stamp]: stamp } }, {}, {}] });
    expect(planOf(altered).outdated).toEqual([]);
    expect(releaseNotes(planOf(altered).state)).toEqual(['Upstream will replace m1, which differs in spec.version.']);
    expect(releaseNotes(planOf(site()).state)).toEqual([]);
  });
});

describe('shadow', () => {
  const reportedAsHealthy = (snapshot) => set(snapshot, 'management.1.status', planOf(site()).status);

  it('finds no difference in wording alone', () => {
    const snapshot = reportedAsHealthy(site());
    for (const condition of planeOf(snapshot).status.conditions) condition.reason = 'OtherWords';
    expect(differences(planOf(snapshot))).toEqual([]);
  });

  it('names each field and condition that it would write otherwise', () => {
    const snapshot = reportedAsHealthy(site({ machines: [...times(2), { member: { health: 'unhealthy' } }] }));
    const found = differences(planOf(snapshot));
    expect(found.map(({ object, field, reported, quorate }) => `${object} ${field} ${reported} ${quorate}`)).toEqual([
      'KubeadmControlPlane/cp status.readyReplicas 3 2',
      'KubeadmControlPlane/cp status.availableReplicas 3 2',
      'KubeadmControlPlane/cp status.conditions[EtcdClusterHealthy] True False',
      'KubeadmControlPlane/cp status.conditions[MachinesReady] True False',
      'Machine/m3 status.conditions[EtcdMemberHealthy] True False',
    ]);
  });

  it('says who is in charge', () => {
    const all = [upstreams(), ours(), ours({ [handover]: 'takeover' }), ours({ [paused]: '' })];
    expect(all.map(planeOf).map(controllerFor)).toEqual(['upstream', 'quorate', 'handover', 'paused']);
  });
});
