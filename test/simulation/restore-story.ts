import { isDeleting } from '../../src/api/objects.js';
import { ClusterRestores, hasEnded, type RestorePhase } from '../../src/api/restore.js';
import { randomSetup, randomStaleness } from './chance.js';
import { MINUTE, SECOND } from './clock.js';
import { shortfall } from './ending.js';
import type { Stage } from './events/stage.js';
import { happen } from './events.js';
import { MISHAPS } from './quorate/caller.js';
import { Quorate } from './quorate/quorate.js';
import { Random } from './random.js';
import { requestFor } from './restore-advice.js';
import { converge, type Result, resultOf } from './story.js';
import { SEED_DEFECTS, SeedHost } from './world/seed-host.js';
import { World } from './world/world.js';

const PHASES: RestorePhase[] = ['Check', 'Build', 'Seed', 'Fence', 'Init', 'Confirm', 'ScaleUp', 'ReplaceSeed', 'Done'];

/** An event, and the one that ends it. */
type Incident = [string, string?];

/** One random story of a restore: a loss, a person's request, and faults in its phases. */
export async function runRestoreSeed(seed: number): Promise<Result> {
  const random = new Random(seed);
  const setup = randomSetup(random, 'kubeadm');
  const replicas = random.pick([setup.replicas, 3]);
  const hostLimit = setup.hostLimit && setup.hostLimit - setup.replicas + replicas;
  const world = new World(
    { ...setup, replicas, machines: replicas, hostLimit, externalEtcd: false, metrics: true },
    random,
  );
  const stage = { world, quorate: new Quorate(world) };
  const { clock, management, invariants } = world;
  const repairs: string[] = [];
  const strike = ([event, repair]: Incident): void => {
    happen(stage, event);
    if (repair) repairs.push(repair);
  };
  world.note('given', JSON.stringify(world.setup));
  await clock.advance(20 * SECOND);
  happen(stage, 'back up');
  happen(stage, `a raft snapshot takes ${random.pick(['100ms', '100ms', '3s', '40s'])}`);

  const mishapRate = random.pick([0, 0.02, 0.1, 0.25]);
  if (mishapRate > 0) world.firstTroubleAt = clock.now;
  stage.quorate.gremlin = (_, writes) =>
    random.chance(writes ? mishapRate : mishapRate / 40) ? random.pick(MISHAPS) : undefined;
  if (random.chance(0.3)) {
    strike(randomEdit(random));
    await clock.advance(40 * SECOND * random.next());
  }
  const isLost = random.chance(0.8);
  if (isLost) strike(randomLoss(world, random));
  await clock.advance(random.pick([0, 20 * SECOND, 6 * MINUTE]));
  for (let seeds = random.pick([0, 0, 0, 0, 0, 1, 1, 3]); seeds > 0; seeds--)
    strike([`break the ${random.pick(SEED_DEFECTS)} of the next seed`]);
  happen(
    stage,
    requestFor(world, { evenWithQuorum: random.chance(isLost ? 0.3 : 0.9), fenceFirst: random.chance(0.1) }),
  );

  const phases = Array.from({ length: random.between(1, 4) }, () => random.between(0, PHASES.length - 1));
  for (const phase of phases.sort((a, b) => a - b)) {
    const hasCome = (): boolean => {
      const latest = management.list(ClusterRestores).at(-1);
      return !latest || hasEnded(latest) || PHASES.indexOf(latest.status?.phase) >= phase;
    };
    await clock.advance(10 * MINUTE, hasCome);
    await clock.advance(random.pick([0, SECOND, 5 * SECOND, 30 * SECOND]) * random.next());
    if (invariants.violation || !world.plane || isDeleting(world.plane) || world.restoring) break;
    for (const incident of randomIncidents(stage, random)) strike(incident);
    const staleness = randomStaleness(stage, random);
    if (staleness) happen(stage, staleness);
    if (repairs.length === 0 || !random.chance(0.4)) continue;
    await clock.advance(MINUTE * random.next());
    happen(stage, repairs.pop());
  }
  await clock.advance(random.pick([0, 3 * MINUTE]));

  world.note('>', 'faults stop');
  stage.quorate.gremlin = () => undefined;
  for (const repair of repairs) happen(stage, repair);
  await clock.advance(15 * MINUTE, () => !world.restoring);
  return resultOf(stage, await converge(stage));
}

function randomEdit(random: Random): Incident {
  return random.pick<Incident>([
    ['set template b', random.pick([undefined, 'set template a'])],
    ['set version v1.34.3', random.pick([undefined, 'set version v1.33.4'])],
    ['set flag audit', random.pick([undefined, 'set flag original'])],
    [`set replicas ${random.pick([1, 3, 5])}`],
  ]);
}

/** Most hosts, or all of them. */
function randomLoss({ hosts }: World, random: Random): Incident {
  const alive = random.shuffled([...hosts.values()].filter((host) => !host.destroyed).map(({ name }) => name));
  const lost = alive.slice(0, random.chance(0.35) ? undefined : Math.floor(alive.length / 2) + 1).join(' ');
  return [`${random.pick(['power off', 'power off', 'power off', 'cut off', 'delete the host of'])} ${lost}`];
}

function randomIncidents({ world }: Stage, random: Random): Incident[] {
  const alive = [...world.hosts.values()].filter((host) => !host.destroyed);
  const request = world.requests.at(-1).metadata.name;
  const time = random.pick(['2s', '20s', '2m']);
  const again = requestFor(world, { evenWithQuorum: random.chance(0.7) });
  const people: Incident[][] = [
    [[`cancel ${request}`]],
    [[`edit ${request}`]],
    [[`apply ${request} again`]],
    [[`cancel ${request}`], [again]],
    [[again]],
    [randomEdit(random)],
    [
      random.pick<Incident>([
        ['pause the cluster', 'resume the cluster'],
        ['hold rollouts', 'resume rollouts'],
        ['delete the cluster'],
      ]),
    ],
  ];
  const faults: Incident[] = [
    [`erase Temporal for ${time}`],
    [`stop Quorate for ${time}`],
    [`rewind Temporal by ${random.between(1, 6)} steps`],
    [`run a second workflow for ${time}`],
    [`break the watches for ${time}`],
    ['stop the store', 'start the store'],
    ['cut off the cluster', 'reconnect the cluster'],
    [`break the ${random.pick(SEED_DEFECTS)} of the next seed`],
    [`break the ${random.pick(['network', 'kubelet'])} of the next host`],
    [`give the next member ${random.pick(['no', 'other'])} data`],
  ];
  if (!shortfall(world) && random.chance(0.3)) return [['restore the management cluster in any order']];
  if (alive.length === 0 || random.chance(0.55))
    return random.chance(0.5) ? random.pick(people) : [random.pick(faults)];
  const { name } = (random.chance(0.5) && alive.findLast((host) => host instanceof SeedHost)) || random.pick(alive);
  const off = alive.filter((host) => !host.on).map((host) => host.name);
  const powerOn: Incident = [`power on ${off.join(' ') || name}`];
  return random.pick<Incident[]>([
    [powerOn],
    [[`keep the provider from deleting ${random.pick(alive).name}`], powerOn],
    [[`keep the provider from deleting ${name}`, `let the provider delete ${name}`]],
    [[`power off ${name}`, random.pick([undefined, `power on ${name}`])]],
    [[`cut off ${name}`, `reconnect ${name}`]],
    [[`delete machine ${name}`]],
    [[`ask to remediate ${name}`]],
    [[`add another party's hook on ${name}`, `remove another party's hook on ${name}`]],
  ]);
}
