import { expect, test } from 'vitest';
import { releaseMove } from '../../../src/control-plane/handover/release.js';
import { quorumOf } from '../../../src/control-plane/model/restore.js';
import { shareable } from '../../../src/control-plane/observe/export.js';
import {
  ago,
  conditions,
  dead,
  drained,
  find,
  HOOK,
  marked,
  object,
  planOf,
  site,
  stepOf,
  times,
  without,
} from '../../support/snapshot.js';

const API = 'quorate.dev/v1alpha1';
const OFF = 'quorate.dev/host-is-off';
const UNREACHABLE = { error: 'the connection was refused' };

const seed = (stage?: string, more = {}) => ({
  annotations: { 'quorate.dev/seed': 'secret', 'quorate.dev/seed-stage': stage },
  ...more,
});
const released = (annotations = {}) => ({ ...drained, annotations: { [HOOK]: undefined, ...annotations } });
const off = { conditions: { InfrastructureReady: 'False PoweredOff' } };

/** A control plane under the ClusterRestore `r`. Its cluster answers only from `Confirm` on. */
function restoring(phase, { status = {}, uid = 'uid-cp', ...more } = {}) {
  const snapshot = site(more);
  const { stamp } = planOf(snapshot).state;
  find(snapshot, 'KubeadmControlPlane').metadata.annotations['quorate.dev/restore'] = '{"name":"r","uid":"uid-r"}';
  const spec = { controlPlane: { name: 'cp', uid }, destroyMachines: [], policy: 'hourly', backup: 'one' };
  const staged = { serial: 1, secretName: 'secret', stamp, stagedAt: ago(1), failures: 0 };
  const fencedAt = ['Check', 'Build', 'Seed'].includes(phase) ? undefined : ago(1);
  snapshot.management.push(
    object(API, 'ClusterRestore', 'r', { spec, status: { phase, seed: staged, fencedAt, ...status } }),
  );
  if (['Check', 'Build', 'Seed', 'Fence', 'Init'].includes(phase)) snapshot.workload = UNREACHABLE;
  return JSON.parse(JSON.stringify(snapshot));
}

const otherSpec = { seed: { serial: 1, secretName: 'secret', stamp: 'other', stagedAt: ago(1), failures: 0 } };
const stuck = { conditions: conditions({ Blocked: 'True' }) };

test.each([
  ['Build', 'repairs nothing', { machines: [{ ...dead, ...marked }, {}, {}] }, 'wait Restore'],
  ['Seed', 'makes the seed', {}, 'createMachine'],
  ['Seed', 'makes none from the Secret of another spec', { status: otherSpec }, 'wait Restore'],
  ['Seed', 'makes none while it is blocked', { status: stuck }, 'blocked Restore'],
  ['Seed', 'makes none without room', { machines: times(4) }, 'blocked NoRoom'],
  ['Seed', 'makes none that would get an init of its own', { initialized: false }, 'wait ClusterStatus'],
  ['Seed', 'keeps the old Machines', { machines: [{}, {}, {}, seed()] }, 'wait Restore'],
  ['Fence', 'deletes an old Machine', { machines: [seed(), {}] }, 'deleteMachine m2'],
  ['Fence', 'releases one with its member', { machines: [seed(), drained] }, 'releaseMachine m2'],
  ['Fence', 'waits for one that is released', { machines: [seed(), released()] }, 'wait Fence'],
  [
    'Fence',
    'goes by a person who says that it is off',
    { machines: [seed(), released({ [OFF]: '' })] },
    'wait Restore',
  ],
  [
    'Fence',
    'still deletes one that is said to be off',
    { machines: [seed(), { annotations: { [OFF]: '' } }] },
    'deleteMachine m2',
  ],
  [
    'Fence',
    "leaves another party's hook",
    { machines: [seed(), released({ [`${HOOK}-other`]: '' })] },
    'wait OtherHooks',
  ],
  ['Confirm', 'adds nobody', { machines: [seed('started')] }, 'wait Restore'],
  ['ScaleUp', 'adds a member', { machines: [seed('joinable')], status: { verified: ['m1'] } }, 'createMachine'],
  [
    'ScaleUp',
    'has it compared first',
    { machines: [seed('joinable'), {}], status: { verified: ['m1'] } },
    'wait Restore',
  ],
  [
    'ScaleUp',
    'stops at other data',
    { machines: [seed('joinable'), {}], status: { verified: ['m1'], mismatch: 'm2' } },
    'blocked RestoreMismatch',
  ],
])('in the phase %s, a restore %s', (phase, _, given, step) => {
  expect(stepOf(restoring(phase, given))).toBe(step);
  expect(stepOf(JSON.parse(JSON.stringify(shareable(restoring(phase, given)))))).toBe(step);
});

test.each([
  ['that does not exist', without(restoring('Fence'), 'r')],
  ['for a namesake of the control plane', restoring('Fence', { uid: 'another' })],
  ['that has ended', restoring('Fence', { status: { phase: 'Failed' } })],
])('the marker of a restore %s destroys nothing, and is cleared', (_, snapshot) => {
  const { next, housekeeping } = planOf(snapshot);
  expect(next.code).toBe('Unreachable');
  expect(housekeeping.map(({ name }) => name)).toContain('endRestore');
});

test('the fence waits for a host whose Machine was removed by hand, until a person says that it is off', () => {
  const snapshot = restoring('Fence', { machines: [seed(), {}] });
  snapshot.management = snapshot.management.filter((one) => one !== find(snapshot, 'Machine', 'm2'));
  const { metadata } = find(snapshot, 'Host', 'm2');
  metadata.labels = { 'cluster.x-k8s.io/control-plane': '' };
  expect(planOf(snapshot).next.reason).toContain(`kubectl annotate -n default host m2 ${OFF}=true`);
  metadata.annotations[OFF] = 'true';
  expect(stepOf(snapshot)).toBe('wait Restore');
});

test('hosts that cannot be read are not taken for gone', () => {
  const snapshot = { ...restoring('Fence', { machines: [seed()] }), unread: [{ kind: 'Host', error: 'forbidden' }] };
  expect(stepOf(snapshot)).toBe('wait HostsUnread');
});

test('only the old Machines are exempt from the drain, and only from the fence on', () => {
  const exempted = (phase) =>
    planOf(restoring(phase, { machines: [{}, {}, seed()] }))
      .housekeeping.filter(({ name }) => name === 'annotateMachines')
      .flatMap(({ effects }) => effects.map(({ object }) => object.metadata.name));
  expect([exempted('Seed'), exempted('Fence')]).toEqual([[], ['m1', 'm2']]);
});

test('a command in the message of a restore stays last', () => {
  const reasonFor = (message) => planOf(restoring('Build', { status: { message } })).next.reason;
  expect(reasonFor('Building.')).toBe('Building. See ClusterRestore r.');
  expect(reasonFor('Run: kubectl delete machine m4')).toBe('Run: kubectl delete machine m4');
});

test('a control plane is not released under a restore', () => {
  const plane = find(restoring('Build'), 'KubeadmControlPlane');
  plane.metadata.annotations['cluster.x-k8s.io/paused'] = 'quorate';
  expect(releaseMove(plane, Date.parse(ago(0)))).toEqual({
    action: 'refuse',
    reasons: ['ClusterRestore r is under way. Let it end first.'],
  });
});

test.each([
  ['that was never started goes', [{}, {}, {}, seed()], 'deleteMachine m4'],
  ['with its whole raft log is not joined', [seed('started')], 'blocked RestoreUnfinished'],
  ['with its whole raft log gets no successor', [seed('started', drained)], 'blocked RestoreUnfinished'],
  ['that can be joined is', [seed('joinable')], 'createMachine'],
  ['that is surplus goes first', [{}, seed('joinable'), {}, {}], 'deleteMachine m2'],
])('without a restore, a seed %s', (_, machines, step) => {
  expect(stepOf(site({ machines }))).toBe(step);
});

test.each([
  ['one of three is off', [off, {}, {}], 'unknown'],
  ['two of three are off', [off, off, {}], 'lost'],
  [
    'the provider cannot reach its cloud',
    times(3, { conditions: { InfrastructureReady: 'False APIUnreachable' } }),
    'unknown',
  ],
  [
    'a cloud has stopped two of three',
    [...times(2, { conditions: { InfrastructureReady: 'False InstanceStopped' } }), {}],
    'lost',
  ],
  ['no host is known', [], 'unknown'],
  ['one of two is off', [off, {}], 'lost'],
  ['two are off, but one of them never joined', [off, { ...off, nodeRef: false }, {}, {}], 'unknown'],
  ['two are off, but one of them is leaving', [off, { ...off, ...drained }, {}, {}], 'unknown'],
  ['two of three are off beside a seed that waits', [off, off, {}, seed(), seed()], 'lost'],
])('the quorum of a cluster that does not answer, where %s', (_, machines, quorum) => {
  expect(quorumOf(planOf({ ...site({ machines }), workload: UNREACHABLE }).state)).toBe(quorum);
});

test("a cluster that answers is judged by etcd, whatever the infrastructure's reports", () => {
  expect(quorumOf(planOf(site({ machines: [off, off, {}] })).state)).toBe('held');
  expect(quorumOf(planOf(site({ machines: [dead, dead, { member: { health: 'unhealthy' } }] })).state)).toBe('lost');
});
