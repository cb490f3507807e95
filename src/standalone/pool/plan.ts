import { isCollecting } from '../../api/deletion-guard.js';
import { Machines } from '../../api/machine.js';
import { Annotation, Finalizer } from '../../api/names.js';
import { annotationOf, asController, hasAnnotation, isControlledBy, isDeleting } from '../../api/objects.js';
import { MachineDeployments, type MachineSet, MachineSets } from '../../api/pool.js';
import { listed } from '../../api/text.js';
import { during } from '../../objects/conditions.js';
import { machineName } from '../../objects/naming.js';
import type { Next } from '../../objects/step.js';
import { asLastingOwner, claim, edit, release, remove } from '../ownership.js';
import { claimPart } from '../part.js';
import { type Effect, pauseOf, type RolePlan, type RoleStep, step, timeOf } from '../plan.js';
import { fieldChanges } from '../status-patch.js';
import { awaitExpiry, claimFor, pendingOf } from './intent.js';
import { inPlaceChanges, newMachine, newParts, taintChange } from './machines.js';
import { awaitDeletion, removalOf, shortfallOf, stallOf } from './moves.js';
import { obstacleOf } from './preflight.js';
import { currentSet, outdatedIn, revisionOf, sizeAnnotations } from './sets.js';
import { namingOf, selectorOf } from './spec.js';
import { namesOf, type PoolState, poolStateOf, type Worker } from './state.js';
import { poolStatus, reportsOf } from './status.js';
import type { PoolView } from './view.js';

/** The most Machines that one step changes, so that it ends well inside its deadline. */
export const BATCH = 10;

type PoolStep = RoleStep<'pool'> | undefined;

export function planPool(view: PoolView): RolePlan<'pool'> {
  const { pool, cluster } = view;
  const pause = pauseOf(pool, cluster);
  if (pause.status === 'True') {
    const finalizer = claim(MachineDeployments, pool, { finalizer: Finalizer.machineDeployment });
    return { desiredConditions: [pause], step: step('Claim', 'Add the finalizer', finalizer), state: pause.message };
  }

  const poolState = poolStateOf(view);
  const leaving = isDeleting(pool);
  const { due, held } = leaving ? tearDown(poolState) : keepUp(poolState);
  const { status, desiredConditions } = poolStatus(poolState, held);
  const deleting = during('Deleting', leaving, held?.reason);
  return {
    status,
    desiredConditions: [...desiredConditions, deleting, pause],
    reports: reportsOf(poolState),
    step: due,
    state: held?.reason ?? `${status?.availableReplicas} of ${poolState.limits.replicas} Machines are available`,
    deadlines: [
      timeOf(pool.spec.rollout?.after),
      timeOf(pendingOf(poolState)?.expiresAt),
      ...poolState.live.map(({ fault }) => fault?.at ?? 0),
    ],
  };
}

function keepUp(poolState: PoolState): { due: PoolStep; held?: Next } {
  const obstacle = obstacleOf(poolState);
  const removal = removalOf(poolState, obstacle);
  const shortfall = obstacle ? 0 : shortfallOf(poolState);
  const deletion = removal && deleteMachines(poolState, removal.workers, removal.reason);
  // A creation that keeps failing would renew its claim for ever, so it yields to a removal that is waiting.
  const creation = removal ? undefined : createMachines(poolState, shortfall);
  const pending = pendingOf(poolState);
  const moving = removal !== undefined || shortfall > 0;
  const interrupted = moving && !deletion && !creation && pending ? awaitExpiry(pending) : undefined;
  // A step that keeps failing holds up those after it, so shrinking comes first. A Machine that needs replacing goes
  // only once its set is in order, or a set that cannot be written would leave the pool with nothing.
  const due =
    join(poolState) ??
    adopt(poolState) ??
    (removal?.shrinks ? deletion : undefined) ??
    createSet(poolState) ??
    updateSets(poolState, shortfall) ??
    deletion ??
    updateMachines(poolState, "Pass the template's labels and settings on") ??
    (obstacle ? undefined : createParts(poolState)) ??
    creation ??
    tidy(poolState);
  return { due, held: moving ? interrupted : stallOf(poolState, obstacle) };
}

function join({ pool, cluster, limits, refusals }: PoolState): PoolStep {
  const { clusterName, selector } = pool.spec;
  const belonging = { clusterName, owner: asLastingOwner(cluster), finalizer: Finalizer.machineDeployment };
  // The scale subresource needs `replicas`, and cluster-autoscaler would take an empty selector for the whole namespace.
  const defaults = { replicas: limits.replicas, selector: refusals.length > 0 ? selector : selectorOf(pool) };
  const spec = fieldChanges(pool.spec, defaults);
  const filling = spec && edit(MachineDeployments, pool, { spec });
  return (
    step('Claim', `Join Cluster ${clusterName}, and add the finalizer`, claim(MachineDeployments, pool, belonging)) ??
    step('Claim', `Fill in ${listed(Object.keys(spec ?? {}).map((field) => `spec.${field}`))}`, filling)
  );
}

function adopt({ pool, sets, workers }: PoolState): PoolStep {
  const effects = [
    ...sets.map((set) => claim(MachineSets, set, { owner: asController(pool) })),
    ...workers.map(({ machine, set }) =>
      set && !isDeleting(set) ? claim(Machines, machine, { owner: asController(set) }) : undefined,
    ),
  ]
    .filter((effect) => effect !== undefined)
    .slice(0, BATCH);
  const titles = effects.map(({ object }) => `${object.kind} ${object.metadata.name}`);
  return step('Adopt', `Adopt ${listed(titles)}`, ...effects);
}

function deleteMachines(poolState: PoolState, workers: Worker[], reason: string): PoolStep {
  const machines = workers.slice(0, BATCH).map(({ name }) => name);
  const granted = claimFor(poolState, { action: 'deleteMachines', machines });
  if (!granted) return undefined;
  const effects = workers
    .filter(({ name }) => granted.machines.includes(name))
    .map(({ machine }) => remove(Machines, machine));
  return step('DeleteMachines', `Delete Machine ${listed(granted.machines)}: ${reason}`, granted.claim, ...effects);
}

function createMachines(poolState: PoolState, count: number): PoolStep {
  const { target, suffixes, workers } = poolState;
  if (!target) return undefined;
  const set = target.metadata.name;
  const names = suffixes.slice(0, count).map((suffix) => machineName(namingOf(target, set), suffix));
  const granted = claimFor(poolState, { action: 'createMachines', machines: names, set });
  if (!granted) return undefined;
  const { length } = granted.machines;
  const summary = `Create ${length === 1 ? 'a Machine' : `${length} Machines`} in MachineSet ${set}, making ${workers.length + length}`;
  return step('CreateMachines', summary, granted.claim, ...granted.machines.map((name) => newMachine(target, name)));
}

function updateMachines({ workers }: PoolState, summary: string): PoolStep {
  return step('UpdateMachines', summary, ...workers.flatMap(inPlaceChanges).slice(0, 3 * BATCH));
}

function createParts(poolState: PoolState): PoolStep {
  const bare = poolState.live.filter(({ set, lacks }) => set === poolState.target && lacks.length > 0).slice(0, BATCH);
  const summary = `Create the host and the config of Machine ${namesOf(bare)}`;
  return step('CreateParts', summary, ...bare.flatMap((worker) => newParts(poolState, worker)));
}

function createSet({ pool, cluster, sets, target, refusals, now }: PoolState): PoolStep {
  if (target || pool.spec.paused || refusals.length > 0 || !cluster || isDeleting(cluster)) return undefined;
  const object = currentSet(pool, sets, undefined, now);
  const { name } = object.metadata;
  if (sets.some(({ metadata }) => metadata.name === name)) return undefined;
  return step('CreateSet', `Create MachineSet ${name}`, { verb: 'create', resource: MachineSets, object });
}

function updateSets(poolState: PoolState, shortfall: number): PoolStep {
  const { pool, sets, target, live, limits, refusals, now } = poolState;
  const update = (set: MachineSet): Effect | undefined => {
    const isCurrent = set === target && refusals.length === 0 && outdatedIn(pool, set, now).length === 0;
    const { metadata, spec } = isCurrent ? currentSet(pool, sets, set, now) : set;
    // Old Machines take only the timeouts of their deletion: a new readiness gate might fail them all at once.
    const template = { ...spec.template, spec: { ...spec.template.spec, deletion: pool.spec.template.spec.deletion } };
    const replicas = live.filter((worker) => worker.set === set).length + (set === target ? shortfall : 0);
    const labels = { ...set.metadata.labels, ...metadata.labels };
    const annotations = { ...set.metadata.annotations, ...metadata.annotations, ...sizeAnnotations(limits) };
    const patch = {
      metadata: fieldChanges(set.metadata, { labels, annotations }),
      spec: fieldChanges(set.spec, { ...spec, template, replicas }),
    };
    return (patch.metadata || patch.spec) && edit(MachineSets, set, patch);
  };
  const effects = sets.filter((set) => !isDeleting(set)).flatMap((set) => update(set) ?? []);
  const names = listed(effects.map(({ object }) => object.metadata.name));
  return step('UpdateSets', `Update MachineSet ${names}`, ...effects);
}

function tidy(poolState: PoolState): PoolStep {
  const { pool, cluster, sets, target, workers, live, templates } = poolState;
  const pending = pendingOf(poolState);
  const revision = target && String(revisionOf(target));
  const annotations = {
    ...(!pending && hasAnnotation(pool, Annotation.intent) && { [Annotation.intent]: null }),
    ...(revision && annotationOf(pool, Annotation.revision) !== revision && { [Annotation.revision]: revision }),
  };
  const changes = Object.keys(annotations).length > 0;
  const record = changes ? edit(MachineDeployments, pool, { metadata: { annotations } }) : undefined;
  const empty =
    target && !pending ? sets.filter((set) => set !== target && !workers.some((worker) => worker.set === set)) : [];
  const owning = [templates.host, templates.config].map((part) => claimPart(part, { owner: asLastingOwner(cluster) }));
  const tainting = live.flatMap((worker) => taintChange(worker) ?? []);
  return (
    step('Record', 'Record the revision, and drop the spent claim', record) ??
    deleteSets(empty) ??
    step('OwnTemplates', 'Give the templates to the Cluster', ...owning) ??
    step('TaintNodes', 'Steer new pods away from outdated Nodes', ...tainting.slice(0, 3 * BATCH))
  );
}

function deleteSets(sets: MachineSet[]): PoolStep {
  const summary = `Delete the empty MachineSet ${listed(sets.map(({ metadata }) => metadata.name))}`;
  return step('DeleteSets', summary, ...sets.map((set) => remove(MachineSets, set)));
}

function tearDown(poolState: PoolState): { due: PoolStep; held?: Next } {
  const { pool, sets, workers, live } = poolState;
  const finalizer = release(MachineDeployments, pool, Finalizer.machineDeployment);
  const releasing = step<'pool'>('Release', 'Remove the finalizer', finalizer);
  // `kubectl delete --cascade=orphan` asks for the Machines to stay.
  if (isCollecting(pool, 'orphan')) return { due: releasing };
  const batch = live.slice(0, BATCH);
  if (workers.length > 0) {
    const removals = batch.map(({ machine }) => remove(Machines, machine));
    const due =
      step<'pool'>('DeleteMachines', `Delete Machine ${namesOf(batch)}: the pool is being deleted`, ...removals) ??
      updateSets({ ...poolState, target: undefined }, 0) ??
      updateMachines(poolState, 'Pass the timeouts on');
    return { due, held: awaitDeletion(workers) };
  }
  const pending = pendingOf(poolState);
  if (pending) return { due: undefined, held: awaitExpiry(pending) };
  return { due: deleteSets(sets.filter((set) => isControlledBy(set, pool))) ?? releasing };
}
