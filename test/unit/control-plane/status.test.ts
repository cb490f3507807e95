import { describe, expect, it } from 'vitest';
import {
  ago,
  booting,
  conditions,
  dead,
  find,
  MINUTE,
  marked,
  planOf,
  set,
  site,
  times,
} from '../../support/snapshot.js';

const statesOf = (snapshot) =>
  Object.fromEntries(planOf(snapshot).status.conditions.map(({ type, status }) => [type, status]));
const settled = () => set(site(), 'management.1.status', planOf(site()).status);

describe('status', () => {
  it('describes a settled control plane, and stands still', () => {
    const { status } = planOf(site());
    expect(status).toMatchObject({
      observedGeneration: 2,
      replicas: 3,
      readyReplicas: 3,
      availableReplicas: 3,
      upToDateReplicas: 3,
      versions: [{ version: 'v1.33.4', replicas: 3 }],
    });
    expect(planOf({ ...settled(), takenAt: ago(-MINUTE) }).status).toEqual(status);
  });

  it('writes zeros for a new one', () => {
    const { status } = planOf(site({ machines: [], initialized: false }));
    expect(status).toMatchObject({
      replicas: 0,
      readyReplicas: 0,
      availableReplicas: 0,
      upToDateReplicas: 0,
      initialization: undefined,
    });
  });

  it('pairs a new generation with its rollout, and lists versions in ascending order', () => {
    const snapshot = site({ machines: [{ version: 'v1.33.10' }, {}, {}], spec: { version: 'v1.33.10' } });
    const versions = [
      { version: 'v1.33.4', replicas: 2 },
      { version: 'v1.33.10', replicas: 1 },
    ];
    expect(planOf(snapshot).status).toMatchObject({
      observedGeneration: 2,
      upToDateReplicas: 1,
      version: 'v1.33.4',
      versions,
    });
    expect(statesOf(snapshot)).toMatchObject({ RollingOut: 'True', MachinesUpToDate: 'False' });
  });

  it.each([
    ['a joining Machine', [{}, booting], { ScalingUp: 'True', Waiting: 'True', EtcdClusterHealthy: 'True' }],
    ['a surplus', times(5), { ScalingDown: 'True', Available: 'True' }],
    [
      'a dead Machine',
      [{}, {}, { ...dead, ...marked }],
      { Remediating: 'True', EtcdClusterHealthy: 'False', Available: 'True' },
    ],
    [
      'a failing pod',
      [{}, {}, { failing: 'kube-scheduler' }],
      { ControlPlaneComponentsHealthy: 'False', Available: 'True' },
    ],
    ['lost quorum', times(3, { member: { health: 'unhealthy' } }), { Available: 'False', Blocked: 'True' }],
  ])('shows %s', (_, machines, states) => {
    expect(statesOf(site({ machines }))).toMatchObject(states);
  });

  it('shows an unready Node before its Machine does', () => {
    const snapshot = site();
    find(snapshot, 'Node', 'm2').status.conditions = conditions({ Ready: 'False' });
    expect(planOf(snapshot).status.readyReplicas).toBe(2);
  });
});

describe.each(['workload', 'workload.etcd'])('when %s cannot be read', (part) => {
  const downFor = (seconds) => set(settled(), part, { error: 'timeout', unreachableSince: ago(seconds) });
  const memberOf = (snapshot) =>
    planOf(snapshot).machines[0].desiredConditions.find(({ type }) => type === 'EtcdMemberHealthy');

  it('moves nothing but Settled within the connection grace period', () => {
    const [before, during] = [settled(), downFor(49)].map((snapshot) => planOf(snapshot).status);
    const rest = (status) => ({ ...status, conditions: status.conditions.filter(({ type }) => type !== 'Settled') });
    expect(rest(during)).toEqual(rest(before));
    expect(during.conditions.find(({ type }) => type === 'Settled').status).toBe('Unknown');
    expect(planOf(downFor(49)).recheckAt).toBe(Date.parse(ago(-1)));
  });

  it.each([
    [0, 3],
    [9, 18],
    [27, 23],
    [100, 60],
    [400, 60],
  ])('after %i s looks again in %i s', (age, rest) => {
    expect(planOf(downFor(age)).recheckAt).toBe(Date.parse(ago(-rest)));
  });

  it.each([50, 299])('shows the connection as down and keeps the rest after %i s', (seconds) => {
    expect(statesOf(downFor(seconds))).toEqual({ ...statesOf(settled()), Waiting: 'True' });
    expect(planOf(downFor(seconds)).status.readyReplicas).toBe(3);
    expect(memberOf(downFor(seconds)).status).toBe('True');
  });

  it('turns Unknown after the conditions grace period, and says since when', () => {
    expect(statesOf(downFor(300))).toMatchObject({
      Available: 'Unknown',
      EtcdClusterHealthy: 'Unknown',
      Blocked: 'True',
    });
    expect(memberOf(downFor(300))).toMatchObject({
      status: 'Unknown',
      reason: 'ConnectionDown',
      message: expect.stringContaining(ago(300)),
    });
  });

  it('deletes no marked Machine', () => {
    expect(planOf(set(site({ machines: [{}, {}, marked] }), part, { error: 'timeout' })).next.action).toBe('wait');
  });
});
