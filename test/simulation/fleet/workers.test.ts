import { expect, test } from 'vitest';
import { progressOf } from '../../../src/rollout-policy/turn.js';
import { DAY, MINUTE } from '../clock.js';
import type { Fleet } from './fleet.js';
import { begun, finish, fleetOf, HOUR, halted, reasonOf, version, WAVES } from './stories.js';
import type { WorkerSetup } from './workers.js';

const NEW = 'v1.33.5';

/** One canary, whose wave soaks for two hours, and two sites after it. */
async function upgrade(workers: WorkerSetup, spec = {}) {
  const fleet = await fleetOf({ soak: '5m', waves: WAVES.slice(0, 2), ...spec }, { sizes: [1, 2], workers });
  const [canary, next] = fleet.sites;
  fleet.merge(version(NEW));
  const soakingSince = () => progressOf(canary.world.plane)?.workers?.healthySince;
  return { fleet, canary, next, soakingSince, soaks: () => soakingSince() !== undefined };
}

test.each([false, true])(
  'a soak starts once the pools have followed their control plane (topology: %s)',
  async (topology) => {
    const { fleet, canary, soaks } = await upgrade({ pools: [2, 3], topology });
    await fleet.advance(HOUR, () => progressOf(canary.world.plane)?.phase === 'proving');
    await fleet.advance(MINUTE);
    expect(fleet.policy.status.summary).toMatchObject({ wave: 'first', reason: 'RolloutWorkers' });
    await fleet.advance(HOUR, soaks);
    expect(canary.workers.areWell).toBe(true);
    await fleet.advance(2 * HOUR + MINUTE);
    expect(begun(fleet)).toEqual([3, 0, 1]);
    await finish(fleet);
  },
);

test('pools that get their change during the soak start it again', async () => {
  const { fleet, canary, soaks, soakingSince } = await upgrade({ pools: [2] });
  canary.workers.editLagMs = 40 * MINUTE;
  await fleet.advance(HOUR, soaks);
  const first = soakingSince();
  await fleet.advance(HOUR);
  expect(Date.parse(soakingSince()) - Date.parse(first)).toBeGreaterThan(30 * MINUTE);
  await finish(fleet);
});

test('a topology that is not reconciled keeps its wave from passing, however well its pools are', async () => {
  const { fleet, canary } = await upgrade({ pools: [1], topology: true });
  canary.workers.topologyIsStuck = true;
  await fleet.advance(6 * HOUR);
  expect([begun(fleet), halted(fleet)]).toEqual([[3, 0, 0], true]);
  canary.workers.topologyIsStuck = false;
  canary.workers.reconcile();
  await finish(fleet);
});

test.each([
  ['and stays', { pools: [3] }],
  ['in one pool of two, while a health check makes it anew', { pools: [3, 3], healthCheck: true }],
])('a bad worker image stops at the canaries: its Machine never comes up, %s', async (_, workers) => {
  const { fleet, next } = await upgrade(workers);
  for (const site of fleet.sites) site.workers.boots = (pool, wanted) => pool > 0 || wanted !== NEW;
  await fleet.advance(4 * HOUR);
  expect([begun(fleet), halted(fleet), reasonOf(next)]).toEqual([[3, 0, 0], true, 'RolloutHalted']);
  for (let round = 0; round < 30; round++) {
    await fleet.advance(MINUTE);
    expect(halted(fleet)).toBe(true);
  }
  fleet.merge(version('v1.33.6'));
  await finish(fleet);
});

test.each([false, true])(
  'a pool that is slower than the deadline, but moves, halts nothing (topology: %s)',
  async (topology) => {
    const { fleet, soaks } = await upgrade({ pools: [1, 8], topology, bootMs: 45 * MINUTE });
    const mergedAt = fleet.clock.now;
    await fleet.advance(DAY, () => soaks() || halted(fleet));
    expect([halted(fleet), fleet.clock.now - mergedAt > 6 * HOUR]).toEqual([false, true]);
    await finish(fleet);
  },
);

test('an autoscaler neither restarts a soak, nor holds up the next wave, nor wakes an idle policy', async () => {
  const { fleet, canary, soaks, soakingSince } = await upgrade({ pools: [2] });
  await fleet.advance(HOUR, soaks);
  const since = soakingSince();
  const scale = async (count: number, ms: number) => {
    canary.workers.scaleBy(count);
    await fleet.advance(ms);
  };
  for (const count of [1, 2, -2, 1, -1, 1, -2]) await scale(count, 15 * MINUTE);
  expect(soakingSince()).toBe(since);
  await fleet.advance(Date.parse(since) + 2 * HOUR - MINUTE - fleet.clock.now);
  await scale(1, 4 * MINUTE);
  expect(begun(fleet)).toEqual([3, 0, 1]);

  fleet.operator.hold(fleet.sites[1], 'alice');
  await fleet.advance(HOUR);
  await scale(1, MINUTE);
  fleet.operator.resume(fleet.sites[1], 'alice');
  await fleet.advance(MINUTE);
  expect(begun(fleet)).toEqual([3, 1, 3]);
  await finish(fleet);

  const idle = () => [fleet.activities, canary.quorate.activities, canary.world.plane.metadata.resourceVersion];
  const before = idle();
  for (const count of [1, -1]) await scale(count, 15 * MINUTE);
  expect(idle()).toEqual(before);
});

const BREAKS: Record<string, (fleet: Fleet) => Promise<unknown> | undefined> = {
  'for two minutes': ({ sites: [canary] }) => canary.workers.breakFor(2 * MINUTE),
  'while Temporal is down': (fleet) => {
    fleet.erase(10 * MINUTE);
    fleet.sites[0].workers.breakFor(2 * MINUTE);
  },
  'soon after it has grown': async (fleet) => {
    fleet.sites[0].workers.scaleBy(1);
    await fleet.advance(6 * MINUTE);
    fleet.sites[0].workers.breakFor(2 * MINUTE);
  },
  'behind an autoscaler that keeps adding to it': async (fleet) => {
    const [{ workers }] = fleet.sites;
    workers.scaleBy(1);
    await fleet.advance(MINUTE);
    workers.breakFor(16 * MINUTE);
    await fleet.advance(8 * MINUTE);
    workers.scaleBy(1);
  },
};

test.each(Object.keys(BREAKS))('a pool that breaks during the soak starts it again: %s', async (how) => {
  const { fleet, soaks, soakingSince } = await upgrade({ pools: [2] }, { progressDeadline: '3h' });
  await fleet.advance(HOUR, soaks);
  await fleet.advance(30 * MINUTE);
  const brokeAt = fleet.clock.now;
  await BREAKS[how](fleet);
  await fleet.advance(30 * MINUTE);
  expect(Date.parse(soakingSince())).toBeGreaterThan(brokeAt);
  await finish(fleet);
});

test.each([false, true])(
  'a pool that breaks after the soak lets no further rollout begin (health check: %s)',
  async (healthCheck) => {
    const { fleet, canary } = await upgrade({ pools: [2], healthCheck }, { soak: '7m' });
    await fleet.advance(DAY, () => begun(fleet).join() === '3,0,3');
    // Its turn ends after the health check has made a new Machine, which the Cluster reports as scaling up.
    canary.workers.breakFor(2 * HOUR + 5 * MINUTE);
    await fleet.advance(2 * HOUR);
    expect(begun(fleet).toSorted()).toEqual([0, 3, 3]);
    expect(fleet.policy.status.queue).toMatchObject([
      { message: expect.stringContaining('workers are not available') },
    ]);
    await fleet.advance(5.5 * MINUTE);
    expect(begun(fleet).toSorted()).toEqual([1, 3, 3]);
    await finish(fleet);
  },
);
