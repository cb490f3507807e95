import type { CaPhase } from '../../src/api/ca.js';
import { Annotation } from '../../src/api/names.js';
import { annotationOf, isDeleting } from '../../src/api/objects.js';
import { caProgressOf } from '../../src/control-plane/model/ca.js';
import { conditionOf } from '../../src/objects/conditions.js';
import { randomEvent, randomSetup, randomStaleness } from './chance.js';
import { MINUTE, SECOND } from './clock.js';
import type { Stage } from './events/stage.js';
import { happen } from './events.js';
import { MISHAPS } from './quorate/caller.js';
import { Quorate } from './quorate/quorate.js';
import { Random } from './random.js';
import { converge, type Result, resultOf } from './story.js';
import { Cas } from './world/cas.js';
import { World } from './world/world.js';

/** What a person asks for, one after the other. */
const COURSES: CaPhase[][] = [
  ['renew'],
  ['drop'],
  ['drop'],
  ['trust', 'sign', 'drop'],
  ['trust', 'dropNew'],
  ['sign', 'dropNew'],
  ['sign', 'signWithOld', 'dropNew'],
];
const ENDS = { renew: 'renewed', drop: 'new', dropNew: 'old' } as const;

/** One random story of a renewal or a rotation, with workers, and with changes and faults in its phases. */
export async function runCaSeed(seed: number): Promise<Result> {
  const random = new Random(seed);
  const setup = randomSetup(random, 'kubeadm');
  const world = new World({ ...setup, machines: setup.replicas }, random);
  const stage = { world, quorate: new Quorate(world) };
  const { clock, invariants } = world;
  const cas = new Cas(world);
  world.cas = cas;
  world.note('given', JSON.stringify(world.setup));
  for (let workers = random.between(0, 2); workers > 0; workers--) cas.addWorker();
  await clock.advance(20 * SECOND);

  const course = random.pick(COURSES);
  const ending = course.at(-1);
  const stop = playPerson(stage, random, course);
  const mishapRate = random.pick([0, 0.02, 0.1, 0.25]);
  if (mishapRate > 0) world.firstTroubleAt = clock.now;
  stage.quorate.gremlin = (_, writes) =>
    random.chance(writes ? mishapRate : mishapRate / 40) ? random.pick(MISHAPS) : undefined;
  const repairs: string[] = [];
  const isThere = (): boolean => world.plane && !isDeleting(world.plane) && !invariants.violation;
  for (let events = random.between(1, 5); events > 0; events--) {
    // Most harm is done as one stage gives way to the next.
    const seen = annotationOf(world.plane, Annotation.caProgress);
    await clock.advance(10 * MINUTE, () => !isThere() || annotationOf(world.plane, Annotation.caProgress) !== seen);
    await clock.advance(random.pick([0, SECOND, 20 * SECOND, 2 * MINUTE]) * random.next());
    if (!isThere()) break;
    if (random.chance(0.3)) cas.addWorker();
    const [event, repair] = random.chance(0.15) ? ['hold rollouts', 'resume rollouts'] : randomEvent(stage, random);
    if (event.startsWith('restore the management')) continue;
    happen(stage, event);
    if (repair) repairs.push(repair);
    const staleness = randomStaleness(stage, random);
    if (staleness) happen(stage, staleness);
    if (!isThere()) break;
    if (repairs.length > 0 && random.chance(0.5)) {
      await clock.advance(random.pick([MINUTE, 8 * MINUTE]) * random.next());
      happen(stage, repairs.shift());
    }
  }

  world.note('>', 'faults stop');
  stage.quorate.gremlin = () => undefined;
  world.nextDefects.length = 0;
  for (const repair of repairs) happen(stage, repair);
  await clock.advance(15 * MINUTE);
  const result = await converge(stage);
  stop();
  const left = isThere() && cas.shortfall(ENDS[ending]);
  if (left) invariants.fail('7 (the end)', left);
  return resultOf(stage, result);
}

/** Asks for the next phase once the last is done, goes back at any time, and replaces workers that are named. */
function playPerson({ world }: Stage, random: Random, [...course]: CaPhase[]): () => void {
  const replaceWorkers = random.chance(0.6);
  let [asked, cancel]: [CaPhase?, (() => void)?] = [];
  const look = (): void => {
    const { plane, management, clock, cas } = world;
    if (!plane || isDeleting(plane)) return;
    const { phase, stage, replacedAt } = caProgressOf(plane) ?? {};
    const cluster = annotationOf(plane, Annotation.clusterUid);
    const turns = phase === asked && /Old|New/.test(course[0]) && random.chance(0.15);
    if (cluster && course[0] && (!asked || turns || (phase === asked && stage === 'done' && random.chance(0.5)))) {
      asked = course.shift();
      world.note('>', `ask for the phase ${asked}`);
      const request = JSON.stringify({ id: 'r1', cluster, upTo: asked, replaceWorkers });
      management.update(plane, plane.metadata.name, { metadata: { annotations: { [Annotation.caRequest]: request } } });
    }
    const { reason, message } = conditionOf(plane, 'Waiting') ?? {};
    const named = reason === 'CaWorkers' ? message.match(/[\w.]*\w/g) : [];
    if (Date.parse(replacedAt) + (replaceWorkers ? 20 * MINUTE : 0) < clock.now)
      cas.replaceWorkers(named.filter((word) => /^w\d/.test(word)));
    for (const host of named.map((word) => world.hostOf(word)))
      if (host?.destroyed && !host.node.metadata.labels) host.deleteNode();
    cancel = clock.after(random.between(1, 40) * SECOND, look);
  };
  look();
  return () => cancel?.();
}
