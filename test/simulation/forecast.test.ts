// A forecast is made, the change is then carried out by the production workflow in the simulated world, and the two
// are compared. What was done is read from the world's own objects and its etcd, not from what the planner says.
import { describe, expect, test } from 'vitest';
import { Machines } from '../../src/api/machine.js';
import { Annotation } from '../../src/api/names.js';
import { hasAnnotation, isDeleting } from '../../src/api/objects.js';
import { isA } from '../../src/api/resource.js';
import { objectsIn } from '../../src/control-plane/check/objects.js';
import { type Forecast, forecast } from '../../src/control-plane/forecast/forecast.js';
import { propose } from '../../src/control-plane/forecast/proposal.js';
import { replaceRequest, restartRequest } from '../../src/control-plane/forecast/request.js';
import { redact } from '../../src/control-plane/observe/redact.js';
import { readControlPlane } from '../../src/control-plane/read/read.js';
import { conditionOf, isFalse } from '../../src/objects/conditions.js';
import { MINUTE, SECOND } from './clock.js';
import { checkQuiet, isAtRest, shortfall } from './ending.js';
import { happen } from './events.js';
import { Attempt } from './quorate/attempt.js';
import { Quorate } from './quorate/quorate.js';
import { Random } from './random.js';
import { CANARY } from './world/flavour.js';
import { PLAIN, type Setup, templateNamed } from './world/manifests.js';
import { World } from './world/world.js';

const TIMEOUT_MS = 180 * MINUTE;

async function begin(setup: Partial<Setup>, seed?: number) {
  const replicas = setup.replicas ?? setup.machines ?? 3;
  const world = new World({ ...PLAIN, replicas, ...setup }, seed === undefined ? undefined : new Random(seed));
  const stage = { world, quorate: new Quorate(world) };
  if (world.setup.machines > 0) await world.clock.advance(TIMEOUT_MS, () => isAtRest(stage) && !shortfall(world));
  return stage;
}

/** What `quorate snapshot` would print, with Quorate held back while it is taken. */
async function snapshotOf({ world, quorate }) {
  quorate.erase(MINUTE);
  const ports = new Attempt(
    world,
    () => undefined,
    () => {},
  );
  let found: Awaited<ReturnType<typeof readControlPlane>>;
  void readControlPlane(ports, world.plane.metadata).then((result) => {
    found = result;
  });
  await world.clock.advance(50 * SECOND, () => found !== undefined);
  return JSON.parse(JSON.stringify(redact(found.snapshot)));
}

/** By trying: how many voters can be switched off before the model has no quorum. */
function trueTolerance({ etcd, setup }: World) {
  const alive = etcd.voters.filter(etcd.isConnected);
  let canLose = 0;
  while (
    etcd.hasQuorum(etcd.voters.map((v) => (alive.slice(0, canLose + 1).includes(v) ? { ...v, running: false } : v)))
  )
    canLose++;
  return setup.externalEtcd || alive.length === 0
    ? undefined
    : { voters: etcd.voters.length, alive: alive.length, canLose };
}

/** Notes each step as it lands, with etcd as it is when the next one is about to. */
function witness(world: World) {
  const steps = [];
  const names = new Map<string, string>();
  const lows: number[] = [];
  const note = (action: string, name: string, failureDomain?: string, etcd = trueTolerance(world)) => {
    if (steps.length > 0) steps.at(-1).etcd = etcd;
    steps.push({ action, machine: names.get(name) ?? name, failureDomain });
  };
  world.management.onChange((object, before, after) => {
    if (!isA(Machines, object)) return;
    const { name } = object.metadata;
    if (!before) note('createMachine', names.set(name, `new#${names.size + 1}`).get(name), object.spec.failureDomain);
    else if (after && isDeleting(after) && !isDeleting(before)) note('deleteMachine', name);
    else if (after && hasAnnotation(before, world.flavour.hook) && !hasAnnotation(after, world.flavour.hook))
      note('releaseMachine', name);
  });
  // A removal is judged when it is asked for, which for RKE2 is before its server stops.
  const judge = world.invariants.onRemoveMember.bind(world.invariants);
  const asked = new Set<string>();
  world.invariants.onRemoveMember = (attempt, id) => {
    const host = [...world.hosts.values()].find(({ member }) => member?.id === id);
    if (!asked.has(id)) note('removeMember', host.name);
    asked.add(id);
    judge(attempt, id);
  };
  const probe = world.onWorkloadChange;
  world.onWorkloadChange = () => {
    if (steps.length > 0)
      lows[steps.length - 1] = Math.min(lows[steps.length - 1] ?? 9, trueTolerance(world)?.canLose ?? 9);
    probe();
  };
  return () => {
    if (steps.length > 0) steps.at(-1).etcd = trueTolerance(world);
    return { steps, lows };
  };
}

async function expectToComeTrue(stage, predicted: Forecast, change: () => void) {
  const { world } = stage;
  expect(predicted.etcd).toEqual(trueTolerance(world));
  expect(JSON.stringify(predicted)).not.toContain(CANARY);
  const seen = witness(world);
  change();
  await world.clock.advance(2 * MINUTE);
  const settled = () => isAtRest(stage) && !shortfall(world);
  await world.clock.advance(predicted.end.state === 'settled' ? TIMEOUT_MS : 20 * MINUTE, settled);
  const { steps, lows } = seen();
  expect(world.invariants.violation, world.transcript.join('\n')).toBeUndefined();
  expect(
    predicted.steps.map(({ action, machine, failureDomain, etcd }) => ({ action, machine, failureDomain, etcd })),
  ).toEqual(steps);
  // At no moment is the margin smaller than the forecast let on.
  predicted.steps.forEach(({ etcd, etcdMeanwhile }, at) => {
    const figures = [predicted.steps[at - 1]?.etcd ?? predicted.etcd, etcdMeanwhile, etcd].map(
      (one) => one?.canLose ?? 9,
    );
    expect(lows[at] ?? 9).toBeGreaterThanOrEqual(Math.min(...figures));
  });
  if (predicted.end.state === 'settled') expect(shortfall(world)).toBeUndefined();
  else {
    const type = predicted.end.state === 'blocked' ? 'Blocked' : 'Waiting';
    expect(conditionOf(world.plane, type)).toMatchObject({ status: 'True', reason: predicted.end.reason });
  }
}

/** The manifest is what the edits make of the spec in a twin of the world. */
function foresee(stage, present, edits: string[]): Forecast {
  const twin = new World({ ...stage.world.setup, machines: 0 });
  twin.clock.now = stage.world.clock.now;
  for (const edit of edits) happen({ world: twin, quorate: stage.quorate }, edit);
  const { apiVersion, kind, metadata, spec } = twin.plane;
  const documents = [{ apiVersion, kind, metadata: { name: metadata.name }, spec }, templateNamed('b')];
  const { manifests } = objectsIn('new.yaml', JSON.parse(JSON.stringify(documents)));
  return forecast(propose(present, manifests[0], manifests).snapshot);
}

const UPGRADE = 'set version v1.34.3';
const [TWO, THREE] = [
  ['a', 'b'],
  ['a', 'b', 'c'],
];

const STORIES: [name: string, setup: Partial<Setup>, edits: string[], steps: number, end?: string][] = [
  ['nothing', {}, [], 0],
  ['a new cluster', { machines: 0, replicas: 3 }, [], 3],
  ['a new cluster of five in three domains', { machines: 0, replicas: 5, domains: THREE }, [], 5],
  ['a new cluster with external etcd', { machines: 0, replicas: 3, externalEtcd: true }, [], 3],
  ['an upgrade', {}, [UPGRADE], 12],
  ['an upgrade of one Machine', { machines: 1 }, [UPGRADE], 4],
  ['an upgrade in three domains', { domains: THREE }, [UPGRADE], 12],
  ['an upgrade of five in two domains', { machines: 5, domains: TWO }, [UPGRADE], 20],
  ['an upgrade without a surge', { maxSurge: 0, domains: THREE }, [UPGRADE], 12],
  ['an upgrade with external etcd', { externalEtcd: true, domains: TWO }, [UPGRADE], 9],
  ['an upgrade that scales up', { domains: THREE }, [UPGRADE, 'set replicas 5'], 14],
  ['an upgrade that scales down', { machines: 5, domains: THREE }, [UPGRADE, 'set replicas 3'], 18],
  ['a new config', { webhook: true }, ['set config motd'], 12],
  ['a new template', {}, ['set template b'], 12],
  ['a new template and no surge', { domains: TWO }, ['set template b', 'set maxSurge 0'], 12],
  ['a scale-up', { machines: 1, domains: TWO }, ['set replicas 5'], 4],
  ['a scale-down', { machines: 5, domains: TWO }, ['set replicas 1'], 12],
  ['a skipped minor version', {}, ['set version v1.35.0'], 0, 'InvalidSpec'],
  ['a missing template', {}, ['set template c'], 0, 'TemplateMissing'],
  ['an only Machine without a surge', { machines: 1, maxSurge: 0 }, [UPGRADE], 0, 'OnlyMachine'],
];

describe.each([
  ['kubeadm', { distro: 'kubeadm' }],
  ['RKE2', { distro: 'rke2' }],
  ['RKE2 joined through its servers', { distro: 'rke2', registration: 'internal-first', exclusion: true }],
] as [string, Partial<Setup>][])('with %s', (_, kind) => {
  const nameOf = ({ world }, index: number) => world.machines[index].metadata.name;

  test.each(STORIES)('the forecast of %s comes true', async (name, setup, edits, steps, end) => {
    // The world goes at a random pace, which a forecast must not depend on.
    const stage = await begin({ ...kind, ...setup }, name.length + Number(process.env.QUORATE_SEED ?? 0));
    const predicted = foresee(stage, await snapshotOf(stage), edits);
    expect([predicted.steps.length, predicted.end.reason]).toEqual([steps, end]);
    await expectToComeTrue(stage, predicted, () => edits.forEach((edit) => void happen(stage, edit)));
  });

  test.each([
    ['alone', { domains: THREE }, [], 4],
    ['with an upgrade', { machines: 5, domains: TWO }, [UPGRADE], 20],
  ])('the forecast of a marked dead Machine %s comes true', async (_, setup, edits, steps) => {
    const stage = await begin({ ...kind, ...setup, healthCheck: true });
    const { world, quorate } = stage;
    quorate.erase(TIMEOUT_MS);
    happen(stage, `power off ${nameOf(stage, 1)}`);
    await world.clock.advance(20 * MINUTE, () => world.machines.some((one) => isFalse(one, 'OwnerRemediated')));
    const predicted = foresee(stage, await snapshotOf(stage), edits);
    expect(predicted.steps).toHaveLength(steps);
    await expectToComeTrue(stage, predicted, () => edits.forEach((edit) => void happen(stage, edit)));
  });

  test.each([5, 14, 18, 21, 24, 40])('a forecast made %i s into an upgrade comes true', async (seconds) => {
    const stage = await begin({ ...kind, domains: TWO });
    happen(stage, UPGRADE);
    await stage.world.clock.advance(seconds * SECOND);
    const predicted = forecast(await snapshotOf(stage));
    expect(predicted.steps.length).toBeGreaterThan(4);
    await expectToComeTrue(stage, predicted, () => {});
  });

  test('the forecast stops at a dead Machine that nothing marks', async () => {
    const stage = await begin(kind);
    happen(stage, `power off ${nameOf(stage, 0)}`);
    await stage.world.clock.advance(2 * MINUTE);
    const predicted = foresee(stage, await snapshotOf(stage), [UPGRADE]);
    expect(predicted.end).toMatchObject({ state: 'blocked', reason: 'DeadVoter' });
    await expectToComeTrue(stage, predicted, () => happen(stage, UPGRADE));
  });

  /** Writes what the command would, and tells the world's judge that those Machines are no longer wanted. */
  async function expectGranted(stage, request, steps: number) {
    const { world } = stage;
    const before = world.machines.map(({ metadata }) => metadata.name);
    expect(request.forecast.steps).toHaveLength(steps);
    await expectToComeTrue(stage, request.forecast, () => {
      const { verb, object, patch } = request.write;
      for (const name of verb === 'patch' ? request.machines : []) world.madeFrom.set(name, 'unwanted');
      if (verb === 'patch') world.management.update(world.flavour.planes, object.metadata.name, patch);
      else happen(stage, `delete machine ${object.metadata.name}`);
    });
    const after = world.machines.map(({ metadata }) => metadata.name);
    expect(before.filter((name) => !after.includes(name))).toEqual(request.machines);
    expect([world.plane.metadata.generation, hasAnnotation(world.plane, Annotation.replace)]).toEqual([1, false]);
    await world.clock.advance(5 * MINUTE);
    await checkQuiet(stage);
    expect(world.invariants.violation).toBeUndefined();
  }

  test.each([
    [{ domains: THREE }, 12],
    [{ maxSurge: 0 }, 12],
    [{ machines: 1 }, 4],
  ])('a restart of %j replaces each Machine once, and ends', async (setup, steps) => {
    const stage = await begin({ ...kind, ...setup });
    await expectGranted(stage, restartRequest(await snapshotOf(stage)), steps);
  });

  test.each([[{ domains: THREE }], [{ machines: 1 }], [{ machines: 5, healthCheck: true }]])(
    'one Machine of %j is replaced, after its replacement has joined',
    async (setup) => {
      const stage = await begin({ ...kind, ...setup });
      const request = replaceRequest(await snapshotOf(stage), stage.world.machines.at(-1).metadata.name);
      expect(request.forecast.steps[0]).toMatchObject({
        action: 'createMachine',
        failureDomain: stage.world.machines.at(-1).spec.failureDomain,
      });
      await expectGranted(stage, request, 4);
    },
  );

  test('a dead Machine is replaced without a health check', async () => {
    const stage = await begin(kind);
    happen(stage, `power off ${nameOf(stage, 1)}`);
    await stage.world.clock.advance(2 * MINUTE);
    const request = replaceRequest(await snapshotOf(stage), nameOf(stage, 1));
    // The command itself takes the first step.
    const deletion = { action: 'deleteMachine', machine: nameOf(stage, 1), etcd: request.forecast.etcd };
    request.forecast.steps.unshift(deletion);
    await expectGranted(stage, request, 4);
  });
});
