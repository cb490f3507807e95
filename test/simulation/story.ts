import { Annotation } from '../../src/api/names.js';
import { hasAnnotation } from '../../src/api/objects.js';
import { conditionOf } from '../../src/objects/conditions.js';
import { followAdvice } from './advice.js';
import { randomAside, randomCircumstance, randomEvent, randomSetup, randomStaleness } from './chance.js';
import { DAY, MINUTE, SECOND } from './clock.js';
import { checkQuiet, isAtRest, shortfall } from './ending.js';
import type { Stage } from './events/stage.js';
import { happen } from './events.js';
import { MISHAPS } from './quorate/caller.js';
import { Quorate } from './quorate/quorate.js';
import { Random } from './random.js';
import type { DistroName } from './world/flavour.js';
import { JOIN_STAGES } from './world/host.js';
import type { Listener } from './world/store.js';
import { World } from './world/world.js';

const ROUND_MS = 15 * MINUTE;
/** Longer than any wait lasts before it turns into a block. A join may give way to a wait for health. */
const TIMEOUT_MS = 100 * MINUTE;
const MOST_ROUNDS = 60;

export interface Result {
  /** `advised` has converged too, once a person had followed Quorate's advice. */
  ending: 'converged' | 'advised' | 'deleted' | 'violation';
  violation?: string;
  transcript: string[];
  activities: number;
}

export function distroOfSeed(seed: number): DistroName {
  return seed % 2 === 0 ? 'rke2' : 'kubeadm';
}

/** One random story: a cluster, changes and faults, and then calm in which it has to converge. */
export async function runSeed(
  seed: number,
  distro = distroOfSeed(seed),
  onChange?: Listener,
  defragment = false,
  inPlace = false,
): Promise<Result> {
  const random = new Random(seed);
  const world = new World(randomSetup(random, distro), random);
  const stage = { world, quorate: new Quorate(world) };
  if (onChange) world.management.onChange(onChange);
  world.note('given', JSON.stringify(world.setup));
  if (world.setup.machines > 0) await world.clock.advance(20 * SECOND);

  if (inPlace) happen(stage, `install an extension${random.chance(0.2) ? ' whose failures are ignored' : ''}`);

  const mishapRate = random.pick([0, 0.02, 0.1, 0.25]);
  if (mishapRate > 0) world.firstTroubleAt = world.clock.now;
  stage.quorate.gremlin = (_, writes) =>
    random.chance(writes ? mishapRate : mishapRate / 40) ? random.pick(MISHAPS) : undefined;
  const repairs: string[] = [];
  const lasting: string[] = [];
  for (let events = random.between(1, 4); events > 0 && !world.invariants.violation; events--) {
    if (defragment) await requestDefragmentation(stage, random);
    if (inPlace) await beginUpdate(stage, random, repairs);
    const aside = randomAside(stage, random);
    if (aside) happen(stage, aside);
    const [circumstance, end] = randomCircumstance(stage, random) ?? [];
    if (circumstance) happen(stage, circumstance);
    if (end) lasting.push(end);
    const [event, repair] = randomEvent(stage, random);
    happen(stage, event);
    if (repair) repairs.push(repair);
    if (defragment) await fillEtcd(stage, random, repairs);
    if (random.chance(0.3) && (await interruptJoin(stage, random, repairs))) continue;
    // Most harm is done by what comes in the middle of a step.
    const steps = stage.quorate.calls.length + random.between(1, 4);
    await world.clock.advance(random.pick([5, 20, 60, 240]) * SECOND, () => stage.quorate.calls.length >= steps);
    await world.clock.advance(random.pick([0, 100, SECOND, 5 * SECOND, 12 * SECOND]) * random.next());
    const staleness = randomStaleness(stage, random);
    if (staleness) happen(stage, staleness);
    if (repairs.length > 0 && random.chance(0.3)) happen(stage, repairs.shift() ?? '');
  }

  world.note('>', 'faults stop');
  stage.quorate.gremlin = () => undefined;
  world.nextDefects.length = 0;
  for (const repair of repairs) happen(stage, repair);
  await world.clock.advance(ROUND_MS, () => !world.restoring);
  if (lasting.length > 0) await world.clock.advance(ROUND_MS / 2, () => isAtRest(stage));
  for (const end of lasting) happen(stage, end);
  await world.clock.advance(2 * ROUND_MS, () => !world.hasPassingWorkers);
  return resultOf(stage, await converge(stage));
}

export function resultOf({ world, quorate }: Stage, ending: Result['ending']): Result {
  const { violation } = world.invariants;
  return {
    ending: violation ? 'violation' : ending,
    violation,
    transcript: world.transcript,
    activities: quorate.activities,
  };
}

/** The next event then often comes while a member is busy. */
async function requestDefragmentation(stage: Stage, random: Random): Promise<void> {
  const { plane, clock } = stage.world;
  if (!plane) return;
  happen(stage, `defragmenting takes ${random.pick(['200ms', '8s', '45s', '7m'])}`);
  happen(stage, 'defragment');
  await clock.advance(random.pick([0, 2, 10, 60]) * SECOND * random.next());
  if (stage.world.plane && random.chance(0.1)) happen(stage, 'cancel the defragmentation');
}

/** The next event then often comes in the middle of a start, or while a host is down. */
async function beginUpdate(stage: Stage, random: Random, repairs: string[]): Promise<void> {
  const { world } = stage;
  if (!world.plane || world.restoring) return;
  happen(stage, random.pick(['set version v1.34.3', 'set template b', 'set flag audit', 'set flag original']));
  const marked = (): boolean =>
    world.management.everything().some((one) => hasAnnotation(one, Annotation.updateInProgress));
  if (random.chance(0.8)) await world.clock.advance(MINUTE, marked);
  if (random.chance(0.2)) {
    happen(stage, `let the extension ${random.pick(['decline', 'fail', 'go down', 'hang'])}`);
    repairs.push('let the extension work');
  }
  await world.clock.advance(random.pick([0, 0, 10, 40, 120]) * SECOND * random.next());
}

/** Often in the middle of the join, the drain or the repair that the last event has set off. */
async function fillEtcd(stage: Stage, random: Random, repairs: string[]): Promise<void> {
  const { world } = stage;
  if (!random.chance(0.4)) return;
  await world.clock.advance(random.pick([0, 5, 20]) * SECOND * random.next());
  if (!world.plane || world.setup.externalEtcd || !world.takesWrites) return;
  const [event, repair] = random.pick<[string, string?]>([
    ['fill etcd with history'],
    ['fill etcd with history'],
    ['fill etcd with objects', random.pick([undefined, 'delete the objects that fill etcd', "double etcd's quota"])],
    ['fill 40% of etcd with free pages'],
    ['start flooding etcd', 'stop flooding etcd'],
  ]);
  happen(stage, event);
  if (repair) repairs.push(repair);
}

/** Waits for a join to reach some stage, and then takes away its reason, its Machine or its power. */
async function interruptJoin(stage: Stage, random: Random, repairs: string[]): Promise<boolean> {
  const { clock, hosts } = stage.world;
  const wanted = random.pick(JOIN_STAGES);
  const joiner = (): string | undefined => [...hosts.values()].find((host) => host.stage === wanted)?.name;
  if (!(await clock.advance(40 * SECOND, () => joiner() !== undefined))) return false;
  const revert = repairs.length > 0 && random.chance(0.5) ? repairs.pop() : undefined;
  happen(stage, revert ?? `${random.pick(['delete machine', 'delete machine', 'power off'])} ${joiner()}`);
  await clock.advance(random.pick([0, 5 * SECOND, 30 * SECOND]));
  return true;
}

/** Waits for the end. Each block on the way has to give advice that is true, and that leads on when it is followed. */
export async function converge(stage: Stage): Promise<Result['ending']> {
  const { world, quorate } = stage;
  let advised = false;
  let movedAt = world.clock.now;
  for (let round = 0; round < MOST_ROUNDS && !world.invariants.violation; round++) {
    const steps = quorate.calls.length;
    let told: string | undefined;
    const asksForHelp = (): boolean => {
      const block = conditionOf(world.plane, 'Blocked');
      if (block?.status !== 'True' || block.message === told || quorate.engine?.asleepUntil === undefined) return false;
      told = block.message;
      return followAdvice(world) !== undefined;
    };
    await world.clock.advance(ROUND_MS, () => isAtRest(stage) || asksForHelp());
    // A member whose unasked defragmentation has failed is tried again after six hours.
    const isIdle = quorate.engine?.decision?.next.action === 'none' && !isAtRest(stage);
    if (isIdle && world.plane && hasAnnotation(world.plane, Annotation.autoDefragmented))
      await world.clock.advance(DAY / 4, () => quorate.calls.length > steps || isAtRest(stage));
    // Probes and late activities still report what has happened.
    await world.clock.advance(10 * SECOND);
    const rested = isAtRest(stage);
    const stepsAtRest = quorate.calls.length;
    if (rested) await world.clock.advance(5 * MINUTE);
    // A late event may have set off a whole rollout meanwhile, whose last Node has yet to be marked as silent.
    if (rested && quorate.calls.length === stepsAtRest && isAtRest(stage) && !shortfall(world)) {
      await checkQuiet(stage);
      return !world.plane ? 'deleted' : advised ? 'advised' : 'converged';
    }
    const response = followAdvice(world);
    if (response) {
      happen(stage, response);
      advised = true;
      // An RKE2 server that has long failed to join tries again only every two minutes.
      await world.clock.advance(3 * MINUTE, () => quorate.calls.length > steps);
    }
    if (response || quorate.calls.length > steps) movedAt = world.clock.now;
    else if ((rested && isAtRest(stage)) || world.clock.now - movedAt > TIMEOUT_MS) break;
  }
  const block = conditionOf(world.plane, 'Blocked');
  if (block?.status === 'True') world.invariants.fail('advice', `${block.reason} does not lead on: ${block.message}`);
  world.invariants.fail('convergence', shortfall(world) ?? 'the workflow does not come to rest');
  return 'violation';
}
