import { test } from 'vitest';
import { MINUTE } from '../clock.js';
import type { Fleet } from './fleet.js';
import { current, finish, fleetOf, version, WAVES } from './stories.js';

const SPEC = {
  soak: '5m',
  maxConcurrent: 2,
  waves: [{ ...WAVES[0], soak: '30m', gate: 'smoke' }, { ...WAVES[1], soak: '10m', approval: true }, WAVES[2]],
};

function randomEvent(fleet: Fleet, calmAt: Map<unknown, number>): () => unknown {
  const { random, operator, clock } = fleet;
  const site = random.pick(fleet.sites);
  const [target, by] = [random.chance(0.4) ? ('policy' as const) : site, `user-${clock.now}`];
  // The Cluster's status cannot tell a failure from growth that comes with it.
  const toPool = (ms: number, change: () => void) => () => {
    if (clock.now < calmAt.get(site) || !site.workers.areWell) return;
    calmAt.set(site, clock.now + ms + 5 * MINUTE);
    change();
  };
  const brokenMs = random.between(MINUTE, 40 * MINUTE);
  return random.pick([
    () => {
      operator.hold(target, by);
      clock.after(random.between(1, 30 * MINUTE), () => operator.resume(target, by));
    },
    () => random.chance(0.4) && operator.override(site),
    () => operator.decide(random.pick(['approve', 'approve', 'revoke'] as const), 1),
    () => operator.decide(random.pick(['openGate', 'openGate', 'openGate', 'failGate'] as const), 0),
    () => fleet.erase(random.between(0, 5 * MINUTE)),
    toPool(brokenMs, () => site.workers.breakFor(brokenMs)),
    toPool(3 * MINUTE, () => site.workers.scaleBy(site.workers.pools[0].replicas > 2 ? -1 : 1)),
  ]);
}

const seeds = Array.from({ length: Number(process.env.QUORATE_FLEET_SEEDS ?? 2) }, (_, index) => index + 1);

test.each(seeds)('the rules hold through holds, overrides, decisions and broken pools at random (%i)', async (seed) => {
  const workers = { pools: [2, 1], topology: seed % 2 === 0, healthCheck: true };
  const fleet = await fleetOf(SPEC, { sizes: [1, 2, 1], seed, workers });
  const { random, operator, clock } = fleet;
  const calmAt = new Map();
  fleet.merge(version('v1.33.5'));
  await fleet.advance(10 * MINUTE);
  for (let round = 0; round < 60; round++) {
    // The referee takes a decision to be in force at once, and no RolloutApproval is while Temporal is down.
    operator.role = clock.now > fleet.upSince && random.chance(0.5) ? 'approver' : 'admin';
    await randomEvent(fleet, calmAt)();
    await fleet.advance(random.between(MINUTE, 10 * MINUTE));
  }
  operator.role = 'admin';
  for (let round = 0; round < 40 && !current(fleet)(); round++) {
    await operator.decide('openGate', 0);
    await operator.decide('approve', 1);
    await fleet.advance(20 * MINUTE);
  }
  await operator.decide('openGate', 0);
  await finish(fleet);
});
