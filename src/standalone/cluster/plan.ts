import { Clusters, endpointOf } from '../../api/cluster.js';
import { clusterGuard, isGuardedBy } from '../../api/deletion-guard.js';
import { type Machine, Machines } from '../../api/machine.js';
import { ControlPlaneHook, Finalizer } from '../../api/names.js';
import { asOwner, hasAnnotation, isDeleting, isOwnedBy } from '../../api/objects.js';
import { MachineDeployments } from '../../api/pool.js';
import { listed } from '../../api/text.js';
import { during } from '../../objects/conditions.js';
import { dropGuard, guardParts, isOrphaning, keepMarker, releaseOrphaning, unguard } from '../cascade.js';
import { claim, edit, isControlPlaneMachine, release, remove } from '../ownership.js';
import { claimPart, isDone, removePart } from '../part.js';
import { type Effect, pauseOf, type RolePlan, type RoleStep, step } from '../plan.js';
import { clusterStatus } from './status.js';
import type { ClusterView } from './view.js';

export function planCluster(view: ClusterView): RolePlan<'cluster'> {
  const { cluster } = view;
  const finalizer = claim(Clusters, cluster, { finalizer: Finalizer.cluster });
  const claiming = step<'cluster'>('Claim', 'Add the finalizer', keepMarker(cluster, view), finalizer);
  const pause = pauseOf(cluster, cluster);
  if (pause.status === 'True') return { desiredConditions: [pause], step: claiming, state: pause.message };

  const leaving = isDeleting(cluster) ? (leaveBehind(view) ?? tearDown(view)) : undefined;
  const deleting = during('Deleting', leaving !== undefined, leaving?.message, leaving?.reason);
  const { status, desiredConditions, available } = clusterStatus(view, deleting);
  return {
    status,
    desiredConditions: [available, ...desiredConditions, pause],
    step: leaving ? leaving.step : (claiming ?? buildUp(view)),
    state: leaving?.message ?? (available.message || 'Available'),
  };
}

function buildUp(view: ClusterView): RoleStep<'cluster'> | undefined {
  const { cluster, infrastructure, plane } = view;
  const owning = [infrastructure, plane].map((part) =>
    claimPart(part, { clusterName: cluster.metadata.name, owner: asOwner(cluster) }),
  );
  const guarding = guardParts(cluster, view, [infrastructure, plane]);
  return (
    step('OwnParts', 'Own the infrastructure and the control plane', ...owning) ??
    step('OwnParts', 'Guard the infrastructure and the control plane against a foreground deletion', ...guarding) ??
    takeEndpoint(view)
  );
}

function takeEndpoint({ cluster, infrastructure, plane }: ClusterView): RoleStep<'cluster'> | undefined {
  if (endpointOf(cluster)) return undefined;
  const offered = [isDone(infrastructure, 'provisioned') ? infrastructure : undefined, plane]
    .map((part) => part?.object?.spec?.controlPlaneEndpoint)
    .find((endpoint) => endpoint?.host && endpoint.port);
  if (!offered) return undefined;
  const { host, port } = offered;
  const patch = { spec: { controlPlaneEndpoint: { host, port } } };
  const summary = `Take the endpoint ${host}:${port}`;
  return step('TakeEndpoint', summary, edit(Clusters, cluster, patch));
}

interface Leaving {
  reason: string;
  message: string;
  step?: RoleStep<'cluster'>;
}

function leaveBehind(view: ClusterView): Leaving | undefined {
  const { cluster, infrastructure, plane, marker } = view;
  // Where there is no marker to tell, a control plane that is neither owned nor guarded has been orphaned.
  const loose =
    plane?.object &&
    !isDeleting(plane.object) &&
    !isOwnedBy(plane.object, cluster) &&
    !isGuardedBy(plane.object, clusterGuard(cluster.metadata));
  if (!isOrphaning(cluster, Finalizer.cluster, view) && (marker || !loose)) return undefined;
  // The control plane's guard would take the infrastructure with it one day.
  const effects = [
    unguard(infrastructure),
    ...dropGuard(view, 'keep'),
    ...releaseOrphaning(Clusters, cluster, Finalizer.cluster, view),
  ];
  return {
    reason: 'Orphaning',
    message: 'Nothing more is deleted with the Cluster.',
    step: step('Release', 'Remove the finalizer', ...effects),
  };
}

/** A control plane that has orphaned its Machines is not there to take its hook off them. */
function unhook(machine: Machine): Effect | undefined {
  const hooks = Object.values(ControlPlaneHook)
    .filter((hook) => hasAnnotation(machine, hook))
    .map((hook) => [hook, null]);
  const patch = { metadata: { annotations: Object.fromEntries(hooks) } };
  return hooks.length > 0 ? edit(Machines, machine, patch) : undefined;
}

/** Workers need the control plane, and the control plane needs the infrastructure, so they go in that order. */
function tearDown(view: ClusterView): Leaving {
  const { cluster, infrastructure, plane, machines, pools } = view;
  const waitingFor = (what: string): string => `Waiting for ${what} to go. If it is stuck, its own conditions say why.`;
  const names = (some: Machine[]): string => `Machine ${listed(some.map(({ metadata }) => metadata.name))}`;

  if (pools.length > 0)
    return {
      reason: 'WaitingForWorkersDeletion',
      message: waitingFor(`MachineDeployment ${listed(pools.map(({ metadata }) => metadata.name))}`),
      step: step('DeleteWorkers', 'Delete the pools', ...pools.map((pool) => remove(MachineDeployments, pool))),
    };
  const workers = machines.filter((machine) => !isControlPlaneMachine(machine));
  if (workers.length > 0)
    return {
      reason: 'WaitingForWorkersDeletion',
      message: waitingFor(names(workers)),
      step: step('DeleteWorkers', 'Delete the workers', ...workers.map((worker) => remove(Machines, worker))),
    };
  if (plane?.object || machines.length > 0) {
    // Machines that outlast the control plane were never its own, or were orphaned.
    const effects = plane?.object
      ? [removePart(plane)]
      : machines.flatMap((machine) => [unhook(machine), remove(Machines, machine)]);
    const what = plane?.object ? plane.title : names(machines);
    return {
      reason: 'WaitingForControlPlaneDeletion',
      message: waitingFor(what),
      step: step('DeleteControlPlane', `Delete ${what}`, ...effects),
    };
  }
  if (infrastructure?.object)
    return {
      reason: 'WaitingForInfrastructureDeletion',
      message: waitingFor(infrastructure.title),
      step: step('DeleteInfrastructure', `Delete ${infrastructure.title}`, removePart(infrastructure)),
    };
  const effects = [...dropGuard(view, 'collect'), release(Clusters, cluster, Finalizer.cluster)];
  return {
    reason: 'DeletionCompleted',
    message: 'Deletion is complete.',
    step: step('Release', 'Remove the finalizer', ...effects),
  };
}
