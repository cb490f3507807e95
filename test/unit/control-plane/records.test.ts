// What Quorate keeps in annotations: when it is written, and what happens when it is wrong or not there yet.
import { describe, expect, it } from 'vitest';
import { Annotation } from '../../../src/api/names.js';
import { INTENT_LIFE_MS } from '../../../src/api/temporal/decision.js';
import { rke2Site } from '../../support/rke2/snapshot.js';
import { ago, booting, DAY, find, MINUTE, object, planOf, site, stepOf, times } from '../../support/snapshot.js';

function annotate(snapshot, annotations) {
  Object.assign(snapshot.management[1].metadata.annotations, annotations);
  return snapshot;
}

function answering(snapshot, uid = 'ours') {
  snapshot.workload.objects.push(object('v1', 'Namespace', 'kube-system', { metadata: { uid } }));
  return snapshot;
}

describe.each([
  ['kubeadm', site],
  ['RKE2', rke2Site],
])('the UID of a cluster of %s', (_, make) => {
  it('is recorded once the cluster is initialised, and then left', () => {
    expect(planOf(answering(make())).annotations[Annotation.clusterUid]).toBe('ours');
    const recorded = annotate(answering(make()), { [Annotation.clusterUid]: 'ours' });
    expect(Object.keys(planOf(recorded).annotations)).not.toContain(Annotation.clusterUid);
    expect(stepOf(recorded)).toBe('none');
  });

  it('is not recorded while an init may still fail, although its API server answers', () => {
    const snapshot = { ...make({ machines: [booting], initialized: false }), workload: { objects: [] } };
    const { annotations, state } = planOf(answering(snapshot));
    expect(state).toMatchObject({ answers: true, initialized: false });
    expect(annotations).toEqual({});
  });

  it('is not taken from a cluster that has the Node of no Machine', () => {
    const { annotations } = planOf(answering(make({ machines: times(3, { node: false }) }), 'theirs'));
    expect(Object.keys(annotations)).not.toContain(Annotation.clusterUid);
  });

  it('is overwritten with another only by a person', () => {
    const snapshot = annotate(answering(make({ spec: { replicas: 5 } }), 'theirs'), {
      [Annotation.clusterUid]: 'ours',
    });
    const { next, annotations } = planOf(snapshot);
    expect(next).toMatchObject({ action: 'blocked', code: 'WrongCluster' });
    expect(next.reason).toContain('quorate.dev/cluster-uid=theirs');
    expect(Object.keys(annotations)).not.toContain(Annotation.clusterUid);
    expect(stepOf(annotate(snapshot, { [Annotation.clusterUid]: 'theirs' }))).toBe('createMachine');
  });
});

describe('a time from a clock that was ahead', () => {
  const claimedFor = (seconds) =>
    annotate(site({ spec: { replicas: 5 } }), {
      [Annotation.intent]: JSON.stringify({ action: 'deleteMachine', machine: 'm1', expiresAt: ago(-seconds) }),
    });
  const later = (snapshot, seconds) => ({
    ...annotate(snapshot, planOf(snapshot).annotations),
    takenAt: ago(-seconds),
  });

  it("holds up other steps for one intent's life, since its holder may still write", () => {
    const life = INTENT_LIFE_MS / 1000;
    expect(stepOf(claimedFor(DAY))).toBe('blocked ClockSkew');
    expect(stepOf(later(claimedFor(DAY), life - 1))).toBe('wait EarlierStep');
    expect(stepOf(later(claimedFor(DAY), life))).toBe('createMachine');
  });

  it('is not suspected of an intent that is a few seconds long', () => {
    const { next, annotations } = planOf(claimedFor(INTENT_LIFE_MS / 1000 + 10));
    expect(next.code).toBe('EarlierStep');
    expect(Object.keys(annotations)).not.toContain(Annotation.intent);
  });

  it.each([
    [Annotation.unreachableSince, () => ({ ...site(), workload: { error: 'refused' } })],
    [
      Annotation.etcdUnreachableSince,
      () => ({ ...site(), workload: { ...site().workload, etcd: { error: 'refused' } } }),
    ],
  ])('in %s is corrected, so that the grace period ends', (annotation, outage) => {
    const snapshot = annotate(outage(), { [annotation]: ago(-DAY) });
    expect(planOf(snapshot).annotations[annotation]).toBe(ago(0));
    expect(stepOf(snapshot)).toBe('wait Unreachable');
    expect(stepOf(later(snapshot, 5 * MINUTE))).toBe('blocked Unreachable');
  });
});

// It recorded no UID, wrote neither Settled nor ControlPlaneJoined, and put no stamp on kubeadm-config.
describe('a cluster as the first release left it', () => {
  const STAMP = '865850c3c7a915b3de73518f22ec682c';
  const tasksOf = (snapshot) => planOf(snapshot).housekeeping.map(({ name }) => name);

  function left(options = {}) {
    const snapshot = annotate(answering(site(options)), { [Annotation.initialized]: 'true' });
    for (const { kind, metadata, spec } of snapshot.management) {
      if (['Machine', 'KubeadmConfig', 'Host'].includes(kind))
        metadata.annotations = { ...metadata.annotations, [Annotation.stamp]: STAMP };
      // A webhook has altered it, so only the stamp says that it is current.
      if (kind === 'KubeadmConfig') spec.verbosity = 5;
    }
    find(snapshot, 'ConfigMap').data.ClusterConfiguration =
      'apiVersion: kubeadm.k8s.io/v1beta4\nkubernetesVersion: v1.33.4\napiServer: {certSANs: [by-hand.example]}';
    return snapshot;
  }

  it('has no Machine replaced, and only its UID recorded', () => {
    const { next, outdated, annotations } = planOf(left());
    expect([next.action, outdated, annotations]).toEqual(['none', [], { [Annotation.clusterUid]: 'ours' }]);
    expect(tasksOf(left())).not.toContain('updateKubeadmConfig');
  });

  it('keeps Nodes that are older than their Machines, as after a move', () => {
    const snapshot = left();
    for (const { kind, metadata } of snapshot.management)
      if (kind === 'Machine') metadata.creationTimestamp = ago(MINUTE);
    expect(stepOf(snapshot)).toBe('none');
    expect(tasksOf(snapshot)).not.toContain('deleteNode');
  });

  it.each([
    ['grows', { spec: { replicas: 5 } }],
    ['lacks a Machine', { machines: times(2) }],
  ])('keeps its kubeadm-config when it %s', (_, options) => {
    expect(stepOf(left(options))).toBe('createMachine');
    expect(tasksOf(left(options))).not.toContain('updateKubeadmConfig');
  });

  it('has its kubeadm-config written for a change of the spec', () => {
    expect(tasksOf(left({ spec: { version: 'v1.34.3' } }))).toContain('updateKubeadmConfig');
  });

  it('has no RKE2 server replaced either', () => {
    const { next, outdated } = planOf(annotate(answering(rke2Site()), { [Annotation.initialized]: 'true' }));
    expect([next.action, outdated]).toEqual(['none', []]);
  });
});
