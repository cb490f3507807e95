import { describe, expect, it } from 'vitest';
import { Annotation } from '../../../../src/api/names.js';
import { replaceRequest, restartRequest } from '../../../../src/control-plane/forecast/request.js';
import { workerRequest } from '../../../../src/control-plane/forecast/worker-request.js';
import { releaseMove, releaseNotes } from '../../../../src/control-plane/handover/release.js';
import { checkedTakeoverMove } from '../../../../src/control-plane/handover/takeover.js';
import { ago, conditions, DAY, dead, find, object, planOf, site, stepOf, times } from '../../../support/snapshot.js';

const planeOf = (snapshot) => find(snapshot, 'KubeadmControlPlane');

/** A control plane that Quorate runs. */
function ours(options = {}, annotations = {}) {
  const snapshot = site(options);
  planeOf(snapshot).status.conditions.push(...conditions({ Waiting: 'False' }));
  planeOf(snapshot).metadata.annotations = annotations;
  return snapshot;
}
const asking = (names: string, options = {}) => ours(options, { [Annotation.replace]: names });
const annotationIn = ({ write }) => write.patch.metadata.annotations[Annotation.replace];

describe('a restart', () => {
  it.each([
    ['in the same second', 0],
    ['by a clock that is a day ahead', -DAY],
  ])('replaces Machines that were made %s once each', (_, age) => {
    const request = restartRequest(ours({ machines: times(3, { age }) }));
    const deleted = request.forecast.steps.filter(({ action }) => action === 'deleteMachine');
    expect([deleted.map(({ machine }) => machine), request.forecast.end.state]).toEqual([
      ['m1', 'm2', 'm3'],
      'settled',
    ]);
  });

  it('is not begun a second time by a command that is run twice', () => {
    expect(restartRequest(asking('m1,m2,m3'))).toEqual(expect.not.objectContaining({ write: expect.anything() }));
    expect(restartRequest(asking('m0,m1,m2')).refusal).toContain('still replacing m1 and m2');
  });

  it.each([
    ["upstream's", site(), 'Quorate does not run cp'],
    ['half handed over', ours({}, { [Annotation.handover]: 'release' }), 'Quorate does not run cp'],
    ['paused by somebody else', ours({}, { [Annotation.paused]: '' }), 'cp is paused'],
    ['blocked by a dead voter', ours({ machines: [{}, {}, dead] }), 'etcd member of m3 is down'],
  ])('is refused for a control plane that is %s', (_, snapshot, reason) => {
    expect(restartRequest(snapshot).refusal).toContain(reason);
  });

  it('is dropped by a release, which says so', () => {
    const snapshot = asking('m2');
    expect(releaseMove(planeOf(snapshot), 0).edit.metadata.annotations).toEqual({ [Annotation.replace]: null });
    expect(releaseNotes(planOf(snapshot).state)).toEqual([expect.stringContaining('request to replace m2 is dropped')]);
  });

  it('stops a takeover, which never sets a rollout off', () => {
    expect(checkedTakeoverMove(planOf(asking('m2'))).reasons).toContainEqual(
      expect.stringContaining('would replace m2'),
    );
  });

  it('means nothing once its Machines are gone, and is cleared', () => {
    expect(stepOf(asking('m0, m10'))).toBe('none');
    const clears = (snapshot) => planOf(snapshot).housekeeping.some(({ name }) => name === 'clearLeftovers');
    expect([clears(asking('m0, m10')), clears(asking('m0, m1'))]).toEqual([true, false]);
  });
});

describe("replacing a control plane's Machine", () => {
  it('deletes none whose member merely could not be asked, and none of a paused Cluster', () => {
    const unasked = ours({ machines: [{}, { member: { health: 'unknown', connected: undefined } }, {}] });
    expect(annotationIn(replaceRequest(unasked, 'm2'))).toBe('m2');
    const paused = ours({ machines: [{}, dead, {}] });
    find(paused, 'Cluster').spec.paused = true;
    expect(replaceRequest(paused, 'm2').refusal).toContain('Cluster site is paused');
  });

  it('keeps an earlier request', () => {
    expect(annotationIn(replaceRequest(asking('gone,m1'), 'm3'))).toBe('m1,m3');
  });

  it('is written, with what holds it, while another Machine is unhealthy', () => {
    const request = replaceRequest(ours({ machines: [{}, { failing: 'kube-scheduler' }, {}] }), 'm1');
    expect([annotationIn(request), request.forecast.end.reason]).toEqual(['m1', 'MachineHealth']);
  });

  it('goes ahead for one of two dead voters of five', () => {
    const request = replaceRequest(ours({ machines: [{}, {}, {}, dead, dead], spec: { replicas: 5 } }), 'm4');
    expect([request.write.verb, request.forecast.end.message]).toEqual(['delete', expect.stringContaining('m5')]);
  });

  const noSurge = { replicas: 1, 'rollout.strategy.rollingUpdate.maxSurge': 0 };
  it.each([
    ['the only one, without a surge', { machines: [{}], spec: noSurge }, 'Set maxSurge to 1'],
    ['a live one beside a dead one', { machines: [{}, {}, dead] }, 'etcd member of m3 is down'],
    ['a dead one whose survivors would have no quorum', { machines: [dead, dead, {}] }, 'quorum'],
  ])('is refused for %s', (_, options, reason) => {
    expect(replaceRequest(ours(options), 'm1').refusal).toContain(reason);
  });
});

describe("replacing a pool's Machine", () => {
  const made = (kind, name, fields = {}) => object('cluster.x-k8s.io/v1beta2', kind, name, { spec: {}, ...fields });
  const worker = (name, Available = 'True') =>
    made('Machine', name, { status: { conditions: conditions({ Available }) } });
  const pool = (replicas, states = {}) =>
    made('MachineDeployment', 'web', { spec: { replicas }, status: { conditions: conditions(states) } });
  const around = (fields = {}) => ({
    set: made('MachineSet', 'web-1'),
    pool: pool(2),
    others: [worker('b')],
    ...fields,
  });
  const leaving = { ...worker('b'), metadata: { name: 'b', deletionTimestamp: ago(1) } };

  it('deletes one that the pool can spare, and one that does not serve', () => {
    expect(workerRequest(worker('a'), around()).write.verb).toBe('delete');
    expect(workerRequest(worker('a', 'False'), around({ others: [worker('b', 'False')] })).write.verb).toBe('delete');
  });

  it.each([
    ['another is down', { others: [worker('b', 'False')] }, 'Wait for b'],
    ['another is leaving', { others: [leaving] }, 'Wait for b'],
    ['it is the only one', { pool: pool(1), others: [] }, 'spec.rollout.after'],
    ['the pool is blocked', { pool: pool(2, { Blocked: 'True' }) }, 'could make no replacement'],
    [
      'the Cluster is paused',
      { cluster: made('Cluster', 'site', { spec: { paused: true } }) },
      'Cluster site is paused',
    ],
    ['nothing owns it', { set: undefined }, 'nothing would replace it'],
  ])('is refused when %s', (_, fields, reason) => {
    expect(workerRequest(worker('a'), around(fields)).refusal).toContain(reason);
  });
});
