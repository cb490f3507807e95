import { MINUTE, SECOND } from '../clock.js';
import { MISHAPS } from '../quorate/caller.js';
import { Random } from '../random.js';
import type { Result } from '../story.js';
import { randomBootEvent, randomEvent, randomSetup } from './chance.js';
import { checkQuiet, shortfall } from './ending.js';
import { personalRepair } from './person.js';
import { Workflows } from './workflows.js';
import { PoolWorld } from './world.js';

/** Longer than any wait that ends by itself, but for a slow boot. */
const TIMEOUT_MS = 12 * MINUTE;
const MOST_ROUNDS = 40;

/** One random story: a pool, changes and faults, and then calm in which it has to converge. */
export async function runPoolSeed(seed: number): Promise<Result> {
  const random = new Random(seed);
  const world = new PoolWorld(randomSetup(random), random);
  const workflows = new Workflows(world);
  const { clock, invariants } = world;
  world.note('given', JSON.stringify(world.setup));
  if (random.chance(0.9)) invariants.settled = await settle(world, TIMEOUT_MS);

  const mishapRate = random.pick([0, 0, 0.02, 0.1, 0.25]);
  workflows.gremlin = (_, writes) =>
    random.chance(writes ? mishapRate : mishapRate / 40) ? random.pick(MISHAPS) : undefined;
  const repairs: (() => void)[] = [];
  for (let events = random.between(1, 6); events > 0 && world.pool && !invariants.violation; events--) {
    const repair = await randomEvent(workflows)();
    if (repair) repairs.push(repair);
    if (random.chance(0.25) && (await clock.advance(30 * SECOND, () => isBooting(world))))
      await randomBootEvent(workflows)();
    // Most harm is done by what comes in the middle of a step.
    const steps = workflows.poolSteps + random.between(1, 12);
    await clock.advance(random.pick([5, 20, 60, 240, 400]) * SECOND, () => workflows.poolSteps >= steps);
    await clock.advance(random.pick([0, 100, SECOND, 10 * SECOND, MINUTE]) * random.next());
    if (random.chance(0.3)) repairs.shift()?.();
  }

  world.note('>', 'faults stop');
  workflows.gremlin = () => undefined;
  for (const repair of repairs) repair();
  await clock.advance(60 * MINUTE, () => world.linked && world.temporalIsUp);
  await converge(workflows);
  const { violation } = invariants;
  return {
    ending: violation ? 'violation' : world.pool ? 'converged' : 'deleted',
    violation,
    transcript: world.transcript,
    activities: workflows.activities,
  };
}

function isBooting(world: PoolWorld): boolean {
  return [...world.provider.hosts.values()].some((host) => host.booting && !host.going);
}

/** Whether the pool meets its spec within that time, and still does when late activities have ended. */
async function settle(world: PoolWorld, withinMs: number): Promise<boolean> {
  const { clock, invariants } = world;
  const end = clock.now + withinMs;
  while (shortfall(world) && clock.now < end && !invariants.violation) await clock.advance(20 * SECOND);
  if (shortfall(world)) return false;
  await clock.advance(5 * MINUTE);
  return !shortfall(world);
}

/** Waits for the end, and does what a person would whenever the pool rightly cannot go on alone. */
export async function converge(workflows: Workflows): Promise<void> {
  const { world } = workflows;
  for (let round = 0; round < MOST_ROUNDS && !world.invariants.violation; round++) {
    const [steps, wasBooting] = [workflows.poolSteps, isBooting(world)];
    if (await settle(world, TIMEOUT_MS)) return checkQuiet(workflows);
    const repair = personalRepair(world);
    if (repair) repair();
    else if (workflows.poolSteps === steps && !wasBooting && !isBooting(world)) break;
  }
  world.invariants.fail('6 (convergence)', shortfall(world) ?? 'the pool does not come to rest');
}
