import { Machines } from '../../src/api/machine.js';
import { isDeleting } from '../../src/api/objects.js';
import { conditionOf, isFalse, isTrue, waitOrBlock } from '../../src/objects/conditions.js';
import { followAdvice } from '../simulation/advice.js';
import { DAY, MINUTE, SECOND } from '../simulation/clock.js';
import { checkQuiet, isAtRest, shortfall } from '../simulation/ending.js';
import { duration, type Stage } from '../simulation/events/stage.js';
import { happen } from '../simulation/events.js';
import { Quorate } from '../simulation/quorate/quorate.js';
import { PLAIN, type Setup } from '../simulation/world/manifests.js';
import { World } from '../simulation/world/world.js';

const TIMEOUT_MS = DAY / 8;

const GIVENS: [RegExp, (...words: string[]) => Partial<Setup>][] = [
  [/^(\d) machines?$/, (count) => ({ machines: Number(count), replicas: Number(count) })],
  [/^a new cluster of (\d)$/, (count) => ({ machines: 0, replicas: Number(count) })],
  [/^a health check$/, () => ({ healthCheck: true })],
  [/^maxSurge (\d)$/, (count) => ({ maxSurge: Number(count) })],
  [/^external etcd$/, () => ({ externalEtcd: true })],
  [/^domains (.+)$/, (names) => ({ domains: names.split(' ') })],
  [/^a newer etcd$/, () => ({ addRule: 'grownQuorum' })],
  [/^Nodes that register (before|after) their member$/, (order) => ({ nodeFirst: order === 'before' })],
  [/^long Node names$/, () => ({ longNodeNames: true })],
  [/^no addresses$/, () => ({ addresses: false })],
  [/^a mutating webhook$/, () => ({ webhook: true })],
  [/^kubeadm$/, () => ({ distro: 'kubeadm' })],
  [/^RKE2$/, () => ({ distro: 'rke2' })],
  [/^registration by (\S+)$/, (registration) => ({ registration })],
  [/^load balancer exclusion$/, () => ({ exclusion: true })],
  [/^no endpoint$/, () => ({ endpoint: false })],
  [/^late provider IDs$/, () => ({ providerIds: 'late' })],
  [/^provider IDs that Machines get from their Nodes$/, () => ({ providerIds: 'afterNode' })],
  [/^(\d) hosts that are reused$/, (count) => ({ hostLimit: Number(count) })],
  [/^Nodes that are named after their Machines$/, () => ({ renamesHosts: true })],
  [/^hosts that do their worst$/, () => ({ spiteful: true })],
  [/^a Node that core leaves behind$/, () => ({ leavesNodes: true })],
  [/^a virtual IP$/, () => ({ virtualIp: true })],
  [/^no metrics$/, () => ({ metrics: false })],
  [
    /^(Quorate|the workload cluster)'s clock (\S+) (ahead|behind)$/,
    (whose, time, way) => ({
      skewMs: {
        ...PLAIN.skewMs,
        [whose === 'Quorate' ? 'quorate' : 'workload']: duration(time) * (way === 'ahead' ? 1 : -1),
      },
    }),
  ],
];

/** Lines that pass time or look. Every other line is an event of the simulator's. */
const DIRECTIONS: [RegExp, (stage: Stage, ...words: string[]) => unknown][] = [
  [/^wait (\S+)$/, ({ world }, time) => world.clock.advance(duration(time))],
  [/^until "(.+)"$/, until],
  [/^until (\S+) is before (\w+)$/, untilStage],
  [/^follow the advice$/, (stage) => happen(stage, followAdvice(stage.world) ?? 'no advice to follow')],
  [/^record status$/, recordStatus],
  [/^show (\w+) (\S+) (\S+)$/, showField],
  [/^expect (settled|gone)$/, expectEnd],
  [/^expect (Waiting|Blocked) (\w+)$/, expectHeld],
  [/^expect machines (.+)$/, ({ world }, names) => demand(machineNames(world) === names, machineNames(world))],
  [/^expect members (.+)$/, ({ world }, names) => demand(memberNames(world) === names, memberNames(world))],
  [/^expect not settled$/, ({ world }) => demand(isFalse(world.plane, 'Settled'), 'Settled is not False')],
  [/^expect the message to say "(.+)"$/, expectMessage],
  [/^expect (\w+) (\S+) (\S+) (is|has|lacks) (.+)$/, expectField],
  [/^expect "(.+)" before "(.+)"$/, expectOrder],
  [
    /^expect at most (\d+) activities$/,
    ({ quorate }, most) => demand(quorate.activities <= Number(most), `there were ${quorate.activities}`),
  ],
  [/^expect "(.+)" (\d+) times?$/, expectCount],
  [/^expect only (\w+) to have moved$/, expectOnlyMoved],
  [/^expect no "(.+)"$/, ({ world }, text) => demand(!said(world, 0, text), 'it happened')],
];

/** Plays a script, which begins with a `given` line. Throws when an invariant or an expectation fails. */
export async function play([given, ...script]: string[]): Promise<string[]> {
  const phrases = given.replace(/^given /, '').split(', ');
  const world = new World(Object.assign({}, PLAIN, ...phrases.map((phrase) => interpret(GIVENS, phrase))));
  const stage = { world, quorate: new Quorate(world) };
  if (world.setup.machines > 0 && world.setup.endpoint) await world.clock.advance(20 * SECOND);
  [world.transcript.length, stage.quorate.activities] = [0, 0];
  for (const line of script) {
    try {
      const [pattern, direct] = DIRECTIONS.find(([candidate]) => candidate.test(line)) ?? [];
      if (pattern && direct) await direct(stage, ...(line.match(pattern) ?? []).slice(1));
      else happen(stage, line);
      demand(!world.invariants.violation, `${world.invariants.violation}`);
    } catch (error) {
      throw new Error(`${line}: ${(error as Error).message}\n\n${world.transcript.join('\n')}`);
    }
  }
  return world.transcript;
}

function interpret(table: typeof GIVENS, phrase: string): Partial<Setup> {
  for (const [pattern, meaning] of table) {
    const match = phrase.match(pattern);
    if (match) return meaning(...match.slice(1));
  }
  throw new Error(`unknown given: ${phrase}`);
}

function demand(holds: boolean, instead: string): void {
  if (!holds) throw new Error(instead);
}

function said({ transcript }: World, from: number, text: string): boolean {
  return transcript.slice(from).some((line) => line.includes(text));
}

async function until({ world }: Stage, text: string): Promise<void> {
  const from = world.transcript.length;
  demand(await world.clock.advance(TIMEOUT_MS, () => said(world, from, text)), 'it never happened');
}

async function untilStage({ world }: Stage, name: string, stage: string): Promise<void> {
  demand(await world.clock.advance(TIMEOUT_MS, () => world.hosts.get(name)?.stage === stage), 'it never happened');
}

function machineNames({ management }: World): string {
  return management
    .list(Machines)
    .map(({ metadata }) => metadata.name)
    .join(' ');
}

function memberNames({ etcd }: World): string {
  return etcd.members
    .map(
      (member) =>
        `${member.name || 'nameless'}${member.isLearner ? '(learner)' : ''}${etcd.isConnected(member) ? '' : '(down)'}`,
    )
    .join(' ');
}

function describe(world: World): string {
  const machines = world.management.list(Machines).map((machine) => {
    const { failureDomain } = machine.spec;
    return `${machine.metadata.name}${failureDomain ? `/${failureDomain}` : ''}${isDeleting(machine) ? '(deleting)' : ''}`;
  });
  const members = memberNames(world);
  const etcd = world.plane && members ? `; members ${members}` : '';
  return `Machines ${machines.join(' ') || 'none'}${etcd}`;
}

async function expectEnd(stage: Stage, end: string): Promise<void> {
  const { world } = stage;
  await world.clock.advance(SECOND);
  const ended = (): boolean => isAtRest(stage) && !shortfall(world) && Boolean(world.plane) === (end === 'settled');
  demand(await world.clock.advance(TIMEOUT_MS, ended), shortfall(world) ?? 'the workflow does not come to rest');
  world.note('=', `${end}: ${describe(world)}`);
  await world.clock.advance(5 * MINUTE);
  await checkQuiet(stage);
}

function expectHeld({ world }: Stage, type: string, reason: string): void {
  const condition = conditionOf(world.plane, type);
  demand(isTrue(world.plane, type) && condition?.reason === reason, `${type} is ${JSON.stringify(condition)}`);
  world.note('=', `${type} ${reason}: ${describe(world)}`);
}

function expectMessage({ world }: Stage, text: string): void {
  const { message = '' } = waitOrBlock(world.plane) ?? {};
  demand(message.includes(text), `it says: ${message}`);
}

/** By the first line that has each text. */
function expectOrder({ world: { transcript } }: Stage, ...texts: string[]): void {
  const [earlier, later] = texts.map((text) => transcript.findIndex((line) => line.includes(text)));
  demand(earlier >= 0 && later >= 0, 'one of them never happened');
  demand(earlier < later, 'it came afterwards');
}

function expectCount({ world: { transcript } }: Stage, text: string, times: string): void {
  const count = transcript.filter((line) => line.includes(text)).length;
  demand(count === Number(times), `it came ${count} times`);
}

/** Since `record status`. */
function expectOnlyMoved({ world: { transcript } }: Stage, type: string): void {
  const moved = transcript.flatMap((line) => (/^\S+ status /.test(line) ? line.match(/\w+(?==)/g) : []));
  demand([...new Set(moved)].join() === type, `these moved: ${moved.join(' ')}`);
}

function fieldOf(world: World, kind: string, name: string, path: string): unknown {
  const object = [...world.management.everything(), ...world.workload.everything()].find(
    (candidate) => candidate.kind === kind && candidate.metadata.name === name,
  );
  // A list of conditions is indexed by type.
  return path
    .split('.')
    .reduce((at, key) => (Array.isArray(at) ? at.find(({ type }) => type === key) : at?.[key]), object);
}

function showField({ world }: Stage, kind: string, name: string, path: string): void {
  world.note('=', `${kind} ${name} ${path}: ${JSON.stringify(fieldOf(world, kind, name, path)) ?? 'absent'}`);
}

/** A field that `lacks` something has to be there all the same. */
function expectField({ world }: Stage, kind: string, name: string, path: string, verb: string, wanted: string): void {
  const value = fieldOf(world, kind, name, path);
  const text = typeof value === 'string' ? value : (JSON.stringify(value) ?? 'absent');
  const holds = verb === 'is' ? text === wanted : value !== undefined && text.includes(wanted) === (verb === 'has');
  demand(holds, `it is ${text}`);
}

/** From now on, notes what each write changes in the control plane's counters and conditions. */
function recordStatus({ world }: Stage): void {
  const facts = (): string[] => {
    const { conditions = [], ...fields } = world.plane?.status ?? {};
    const counters = Object.entries(fields).filter(([, value]) => typeof value === 'number');
    return [...counters, ...conditions.map(({ type, status }) => [type, status])].map((pair) => pair.join('='));
  };
  let last = facts();
  world.management.onChange(() => {
    const changed = facts().filter((fact) => !last.includes(fact));
    last = facts();
    if (changed.length > 0) world.note('status', changed.join(' '));
  });
}
