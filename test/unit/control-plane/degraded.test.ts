import { describe, expect, it } from 'vitest';
import {
  ago,
  booting,
  dead,
  drained,
  draining,
  find,
  HOOK,
  learner,
  MINUTE,
  marked,
  planOf,
  set,
  site,
  stepOf,
  times,
  without,
} from '../../support/snapshot.js';

const lost = { ...dead, ...marked };
const unasked = { health: 'unknown', connected: undefined };
const current = { version: 'v1.34.3' };
const upgrade = { version: 'v1.34.3' };
const five = { replicas: 5 };
const one = { replicas: 1 };
const gone = { health: 'unknown', connected: false };

/** Each answer has to hold in whichever order objects and members are listed. */
function decides(rows) {
  it.each(rows)('%s', (_, options, step) => {
    const snapshot = site(options);
    expect(stepOf(snapshot)).toBe(step);
    for (const list of [snapshot.management, snapshot.workload.objects, snapshot.workload.etcd?.members])
      list?.reverse();
    expect(stepOf(snapshot)).toBe(step);
  });
}

describe('dead voters', () => {
  decides([
    ['a marked one goes', { machines: [{}, lost, {}] }, 'deleteMachine m2'],
    ['a marked one goes below the desired size', { machines: [{}, {}, {}, lost], spec: five }, 'deleteMachine m4'],
    [
      'three of seven go one by one',
      { machines: [...times(4), ...times(3, lost)], spec: { replicas: 7 } },
      'deleteMachine m5',
    ],
    [
      'a marked one goes before an unmarked one',
      { machines: [dead, {}, {}, {}, lost], spec: five },
      'deleteMachine m5',
    ],
    ['a marked one goes before a marked live one', { machines: [marked, {}, lost] }, 'deleteMachine m3'],
    ['a marked one goes before a rollout', { machines: [{}, {}, lost], spec: upgrade }, 'deleteMachine m3'],
    ['none goes without survivors', { machines: [{}, lost, lost] }, 'blocked RemovalUnsafe'],
    ['none goes without quorum', { machines: [{ member: { health: 'unhealthy' } }, lost, lost] }, 'blocked NoQuorum'],
    [
      'a voter that nobody has heard of is no survivor',
      { machines: [{}, { member: unasked }, lost] },
      'blocked RemovalUnsafe',
    ],
    [
      'a connected voter is a survivor',
      { machines: [{}, { member: { health: 'unknown' } }, lost] },
      'deleteMachine m3',
    ],
    ['an unmarked one waits for its health check', { machines: [{}, {}, dead], healthCheck: true }, 'wait DeadVoter'],
    ['an unmarked one needs a person otherwise', { machines: [{}, {}, dead] }, 'blocked DeadVoter'],
    ['an unmarked one stops growth', { machines: [{}, {}, dead], spec: five }, 'blocked DeadVoter'],
    ['a failed read is waited out', { machines: [{}, {}, { member: unasked }] }, 'wait EtcdUnread'],
    [
      'so it is on a Node without a network plugin',
      { machines: [{}, {}, { node: 'False', member: unasked }] },
      'wait EtcdUnread',
    ],
    [
      'but not when the kubelet is silent too',
      { machines: [{}, {}, { ...dead, member: unasked }] },
      'blocked DeadVoter',
    ],
    ['one that the spec has no use for is not waited for', { machines: [{}, dead, {}], spec: one }, 'deleteMachine m2'],
    [
      'a failed read brings no deletion forward',
      { machines: [{ member: unasked }, {}, {}, { ...current, ...booting }], spec: upgrade },
      'wait EtcdUnread',
    ],
  ]);

  it('stops waiting out a failed read after the grace period', () => {
    const snapshot = site({ machines: [{}, {}, { member: unasked }] });
    find(snapshot, 'KubeadmControlPlane').metadata.annotations['quorate.dev/etcd-unreachable-since'] = ago(5 * MINUTE);
    expect(stepOf(snapshot)).toBe('blocked DeadVoter');
  });

  it.each([
    ['MachineHealthCheck', 'check', 'cluster.x-k8s.io/paused'],
    ['Machine', 'm3', 'cluster.x-k8s.io/skip-remediation'],
  ])('expects no verdict when %s %s has %s', (kind, name, annotation) => {
    const snapshot = site({ machines: [{}, {}, dead], healthCheck: true });
    find(snapshot, kind, name).metadata.annotations = { [annotation]: '' };
    expect(planOf(snapshot).next).toMatchObject({
      action: 'blocked',
      reason: expect.stringContaining('kubectl delete machine -n default m3'),
    });
  });
});

describe('a missing Machine', () => {
  decides([
    [
      'is added beside one that lost its Node and member',
      { machines: [{}, { node: false, member: false }] },
      'createMachine',
    ],
    ['is added beside one that was reset long ago', { machines: [{}, { member: false, pods: [] }] }, 'createMachine'],
    ['is added before a marked live one goes', { machines: [{}, marked] }, 'createMachine'],
    [
      'is added beside a voter whose kubelet is down',
      { machines: [{}, { ...dead, member: { health: 'unknown' } }] },
      'createMachine',
    ],
    [
      'waits for a healthy voter to be connected',
      { machines: [{}, { member: { connected: false } }] },
      'wait VoterDisconnected',
    ],
    ['waits for a join', { machines: [{}, booting] }, 'wait Join'],
    [
      'waits for a join whose Node came first',
      { machines: [{}, { member: false, pods: [], age: MINUTE }] },
      'wait Join',
    ],
    [
      'waits for a learner that lost its Node',
      { machines: [{}, { node: false, member: learner, age: MINUTE }] },
      'wait Join',
    ],
    ['comes after a failed join has gone', { machines: [{}, { ...booting, ...marked }] }, 'deleteMachine m2'],
    [
      'comes after a marked learner has gone',
      { machines: [{}, { node: false, member: learner, ...marked }] },
      'deleteMachine m2',
    ],
  ]);
});

it.each([
  ['nothing of it is in the cluster', booting, 10 * MINUTE],
  ['it has a learner', { ...booting, member: learner }, 3],
  ['it has a Node', { member: false, pods: [], age: MINUTE }, 3],
])('a join is polled only where no watch would tell its end: %s', (_, joiner, seconds) => {
  const { next, recheckAt } = planOf(site({ machines: [{}, joiner] }));
  expect([next.code, recheckAt]).toEqual(['Join', Date.parse(ago(-seconds))]);
});

describe('members without a Machine', () => {
  const renamed = (member, n) => ({ member: { name: `other-${n}`, peerURLs: [], ...member } });
  decides([
    ['a learner goes before a Machine is added', { machines: times(2), strays: [learner] }, 'removeMember 90'],
    ['a disconnected voter goes', { strays: [gone] }, 'removeMember 90'],
    ['a learner stays during a join', { machines: [{}, booting], strays: [learner] }, 'wait Join'],
    [
      'a learner stays however long ago the Node came',
      { machines: [{}, { member: false, pods: [] }], strays: [learner] },
      'blocked Join',
    ],
    ['a live voter stays', { strays: [{}] }, 'blocked UnknownMember'],
    ['a voter that nobody has heard of stays', { strays: [unasked] }, 'wait UnknownMember'],
    ['none goes while live ones match nothing', { machines: [gone, {}, {}].map(renamed) }, 'blocked UnknownMember'],
    ['an address is a match', { machines: [{}, { member: { name: 'other' } }, {}] }, 'none'],
    [
      'so is a name with a domain or capitals',
      { machines: [{}, { member: { name: 'M2.example', peerURLs: [] } }, {}] },
      'none',
    ],
    [
      'a member outlives its Node',
      { machines: [{}, { node: false, member: { health: 'unknown' } }, {}] },
      'wait MachineHealth',
    ],
  ]);
});

describe('a deleted Machine', () => {
  const otherHook = { annotations: { 'pre-terminate.delete.hook.machine.cluster.x-k8s.io/backup': '' } };
  const joiner = { ...booting, ...drained };
  decides([
    ['drains first', { machines: [{}, draining, {}] }, 'wait Drain'],
    ['waits for other hooks', { machines: [{}, { ...drained, ...otherHook }, {}] }, 'wait OtherHooks'],
    ['then leaves etcd', { machines: [{}, drained, {}] }, 'removeMember 2'],
    ['then is released', { machines: [{}, { ...drained, member: false }, {}] }, 'releaseMachine m2'],
    [
      'holds up the next until it is gone',
      { machines: [{}, drained, { ...drained, member: false, annotations: { [HOOK]: undefined } }] },
      'wait HostDeletion',
    ],
    ['yields to a repair when it is needed for quorum', { machines: [{}, drained, lost] }, 'deleteMachine m3'],
    ['leaves after a dead one', { machines: [{}, drained, { ...dead, ...drained }] }, 'removeMember 3'],
    ['is replaced first when it is the only one', { machines: [drained], spec: one }, 'createMachine'],
    ['waits for a join', { machines: [drained, {}, {}, booting] }, 'wait Join'],
    ['is held while its own join could cost quorum', { machines: [{}, joiner], spec: one }, 'wait JoinInFlight'],
    ['is released when it could not', { machines: [...times(3), joiner] }, 'releaseMachine m4'],
    ['loses a member that has no Node', { machines: [{}, { ...joiner, member: {} }], spec: one }, 'removeMember 2'],
  ]);

  it('hands leadership to a current Machine before its member goes', () => {
    const { housekeeping } = planOf(site({ machines: [drained, current, {}, {}], spec: upgrade }));
    expect(housekeeping.find(({ name }) => name === 'moveLeader')).toMatchObject({
      prerequisite: true,
      summary: expect.stringContaining('to m2'),
    });
  });
});

describe('external etcd', () => {
  const external = true;
  decides([
    ['settles at an even count', { external, machines: times(2), spec: { replicas: 2 } }, 'none'],
    ['needs no majority of Machines for a repair', { external, machines: [{}, lost, lost] }, 'deleteMachine m2'],
    ['adds beside a dead Machine', { external, machines: [{}, dead] }, 'createMachine'],
    ['has no member to remove', { external, machines: [{}, drained, {}] }, 'releaseMachine m2'],
    ['keeps the last API server', { external, machines: [marked, dead, dead] }, 'blocked RemovalUnsafe'],
  ]);
});

describe('a rollout', () => {
  const noSurge = { ...upgrade, 'rollout.strategy.rollingUpdate.maxSurge': 0 };
  const broken = { failing: 'kube-apiserver' };
  decides([
    ['adds first with a surge', { spec: upgrade }, 'createMachine'],
    ['then removes the oldest', { machines: [...times(3), current], spec: upgrade }, 'deleteMachine m1'],
    ['removes first without one', { spec: noSurge }, 'deleteMachine m1'],
    ['then adds', { machines: times(2), spec: noSurge }, 'createMachine'],
    ['never removes the only Machine', { machines: [{}], spec: { ...noSurge, ...one } }, 'blocked OnlyMachine'],
    [
      'waits for a new Machine to be healthy',
      { machines: [...times(3), { ...current, ...broken }], spec: upgrade },
      'wait MachineHealth',
    ],
    [
      'removes what a bad change broke first',
      { machines: [...times(3), { version: 'v1.34.1', ...broken }], spec: upgrade },
      'deleteMachine m4',
    ],
    ['drops a joiner after a revert', { machines: [...times(3), { ...current, ...booting }] }, 'deleteMachine m4'],
    [
      'stops for an alarm',
      { machines: [{ member: { alarms: ['NOSPACE'] } }, {}, {}], spec: upgrade },
      'blocked EtcdAlarm',
    ],
  ]);

  it.each([upgrade, noSurge])('starts only when a replacement can be made: %j', (spec) => {
    expect(stepOf(without(site({ spec }), 'small'))).toBe('blocked TemplateMissing');
  });

  it('reads a Machine version without its v', () => {
    expect(stepOf(site({ machines: times(3, { version: '1.33.4' }) }))).toBe('none');
  });

  it.each(['a: [', '- a list', 'a: &a { b: *a }', 'a: *unset'])('is blocked by %j in kubeadm-config', (text) => {
    const snapshot = site({ spec: upgrade });
    set(find(snapshot, 'ConfigMap'), 'data.ClusterConfiguration', text);
    expect(planOf(snapshot).next).toMatchObject({
      action: 'blocked',
      reason: expect.stringContaining('kubeadm-config'),
    });
  });
});

it.each([1, 3])('%i young Machines whose etcd cannot be read begin no operation', (replicas) => {
  const snapshot = site({ machines: times(replicas, { age: MINUTE }), spec: { replicas } });
  snapshot.workload.etcd = { error: 'no member could be asked' };
  expect(planOf(snapshot)).toMatchObject({ saga: undefined, next: { code: 'Unreachable' } });
});
