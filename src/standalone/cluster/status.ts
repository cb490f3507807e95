import { type Cluster, endpointOf, type FailureDomain } from '../../api/cluster.js';
import type { ControlPlaneStatus } from '../../api/control-plane.js';
import type { Machine } from '../../api/machine.js';
import { Label } from '../../api/names.js';
import { isDeleting } from '../../api/objects.js';
import type { MachineDeployment } from '../../api/pool.js';
import { listed } from '../../api/text.js';
import {
  conditionOf,
  type DesiredCondition,
  during,
  isFalse,
  isTrue,
  newCondition,
  timestamp,
  withConditions,
} from '../../objects/conditions.js';
import { isControlPlaneMachine } from '../ownership.js';
import { isDone, mirror, type Part } from '../part.js';
import { hasInfrastructure, isInitialized } from '../plan.js';
import { summarize } from '../summary.js';
import type { ClusterView } from './view.js';

type Status = NonNullable<Cluster['status']>;

/** A control plane's status under either contract. */
type PlaneStatus = ControlPlaneStatus & {
  initialized?: boolean;
  updatedReplicas?: number;
  v1beta2?: ControlPlaneStatus;
};

const PROBE = 'RemoteConnectionProbe';
const GATES = ['InfrastructureReady', 'ControlPlaneAvailable', 'WorkersAvailable', PROBE];

type Report = { status: Status; desiredConditions: DesiredCondition[]; available: DesiredCondition };

export function clusterStatus(view: ClusterView, deleting: DesiredCondition): Report {
  const { cluster, infrastructure, plane, machines, pools, now } = view;
  const reported = plane?.object && planeStatus(plane);
  // Both flags latch: the bootstrap role would run `kubeadm init` again for a cluster that forgot.
  const provisioned = hasInfrastructure(cluster) || !infrastructure || isDone(infrastructure, 'provisioned');
  const initialized = isInitialized(cluster) || reported?.initialization?.controlPlaneInitialized === true;
  const workers = machines.filter((machine) => !isControlPlaneMachine(machine));
  const members = machines.filter(isControlPlaneMachine);

  const desiredConditions = [
    infrastructure
      ? mirror('InfrastructureReady', infrastructure, provisioned)
      : newCondition('InfrastructureReady', true, 'Ready'),
    initialized
      ? newCondition('ControlPlaneInitialized', true, 'Initialized')
      : newCondition('ControlPlaneInitialized', false, 'NotInitialized', beforeInitialization(view, provisioned)),
    plane
      ? mirror('ControlPlaneAvailable', plane, initialized, 'Available')
      : newCondition('ControlPlaneAvailable', false, 'DoesNotExist', beforeInitialization(view, provisioned)),
    probe(view),
    ...['RollingOut', 'ScalingUp', 'ScalingDown'].map((type) => {
      const lines = [
        ...(isTrue({ status: reported }, type) ? [conditionOf({ status: reported }, type)?.message] : []),
        ...pools.filter((pool) => isTrue(pool, type)).map((pool) => lineOf(pool, type)),
      ];
      return during(type, lines.length > 0, lines.join('\n'));
    }),
    workersAvailable(pools),
    remediating(machines),
    ofAll('ControlPlaneMachines', 'Ready', members),
    ofAll('ControlPlaneMachines', 'UpToDate', members),
    ofAll('WorkerMachines', 'Ready', workers),
    ofAll(
      'WorkerMachines',
      'UpToDate',
      workers.filter((worker) => conditionOf(worker, 'UpToDate')),
    ),
    deleting,
  ];
  const gates = [
    { conditionType: 'Deleting', polarity: 'Negative' as const },
    ...GATES.map((conditionType) => ({ conditionType })),
    ...(cluster.spec.availabilityGates ?? []),
  ];
  const alone = workers.filter((worker) => !isDeleting(worker) && !worker.metadata.labels?.[Label.deploymentName]);
  const count = (type: string): number => workers.filter((worker) => isTrue(worker, type)).length;
  return {
    desiredConditions,
    available: summarize('Available', gates, withConditions(cluster, desiredConditions, now)),
    status: {
      observedGeneration: cluster.metadata.generation,
      phase: isDeleting(cluster) ? 'Deleting' : provisioned && endpointOf(cluster) ? 'Provisioned' : 'Provisioning',
      initialization: { infrastructureProvisioned: provisioned, controlPlaneInitialized: initialized },
      failureDomains: infrastructure?.object ? failureDomains(infrastructure) : cluster.status?.failureDomains,
      controlPlane: reported && {
        desiredReplicas: plane.object.spec?.replicas as number | undefined,
        replicas: reported.replicas,
        readyReplicas: reported.readyReplicas,
        availableReplicas: reported.availableReplicas,
        upToDateReplicas: reported.upToDateReplicas,
        versions: reported.versions,
      },
      workers: {
        desiredReplicas: pools.reduce((sum, { spec }) => sum + (spec.replicas ?? 0), alone.length),
        replicas: workers.length,
        readyReplicas: count('Ready'),
        availableReplicas: count('Available'),
        upToDateReplicas: count('UpToDate'),
      },
    },
  };
}

function planeStatus({ object, resource }: Extract<Part, { resource: unknown }>): ControlPlaneStatus {
  const status = (object.status ?? {}) as PlaneStatus;
  if (resource.contract === 'v1beta2') return status;
  return {
    ...status,
    initialization: { controlPlaneInitialized: status.initialized },
    availableReplicas: status.readyReplicas,
    upToDateReplicas: status.updatedReplicas,
    ...status.v1beta2,
  };
}

function beforeInitialization({ cluster, plane, infrastructure }: ClusterView, provisioned: boolean): string {
  if (!plane) return 'Set spec.controlPlaneRef: Quorate runs no Cluster without a control plane object.';
  if (!plane.object) return plane.absence;
  if (!provisioned) return `Waiting for ${infrastructure?.title} to be provisioned.`;
  if (!endpointOf(cluster)) return 'Waiting for an endpoint. Set spec.controlPlaneEndpoint if no provider does.';
  return `Waiting for ${plane.title} to bring up its first Machine.`;
}

function probe({ cluster, connection, now, grace }: ClusterView): DesiredCondition {
  const last = conditionOf(cluster, PROBE);
  const failed = (message: string): DesiredCondition => newCondition(PROBE, false, 'ProbeFailed', message);
  const up = newCondition(PROBE, true, 'ProbeSucceeded');
  if (!connection) return failed(isDeleting(cluster) ? 'The Cluster is being deleted.' : 'There is no API server yet.');
  if (connection.known) return up;
  if (now - connection.since >= grace.connectionMs)
    return failed(`No answer since ${timestamp(connection.since)}: ${connection.cause}`);
  return last?.status === 'True' ? up : failed(last?.message || `No answer yet: ${connection.cause}`);
}

function failureDomains({ object }: Part): FailureDomain[] {
  const offered = object?.status?.failureDomains ?? [];
  return (Array.isArray(offered) ? offered : Object.entries(offered).map(([name, domain]) => ({ ...domain, name })))
    .map(({ name, controlPlane, attributes }) => ({ name, controlPlane, attributes }))
    .sort((a, b) => a.name.localeCompare(b.name));
}

function namesOf(machines: Machine[]): string {
  return listed(machines.map(({ metadata }) => metadata.name));
}

function ofAll(group: string, type: string, machines: Machine[]): DesiredCondition {
  const others = machines.filter((machine) => !isTrue(machine, type));
  if (others.length === 0) return newCondition(group + type, true, machines.length > 0 ? type : 'NoReplicas');
  const message = `Not ${type}: ${namesOf(others)}`;
  return others.some((machine) => isFalse(machine, type))
    ? newCondition(group + type, false, `Not${type}`, message)
    : newCondition(group + type, undefined, `${type}Unknown`, message);
}

function lineOf(pool: MachineDeployment, type: string): string {
  return `MachineDeployment ${pool.metadata.name}: ${conditionOf(pool, type)?.message || 'Not reported yet'}`;
}

function workersAvailable(pools: MachineDeployment[]): DesiredCondition {
  const type = 'WorkersAvailable';
  const others = pools.filter((pool) => !isTrue(pool, 'Available'));
  if (others.length === 0) return newCondition(type, true, pools.length > 0 ? 'Available' : 'NoWorkers');
  const message = others.map((pool) => lineOf(pool, 'Available')).join('\n');
  return others.some((pool) => isFalse(pool, 'Available'))
    ? newCondition(type, false, 'NotAvailable', message)
    : newCondition(type, undefined, 'AvailableUnknown', message);
}

function remediating(machines: Machine[]): DesiredCondition {
  const toRemediate = machines.filter((one) => isFalse(one, 'HealthCheckSucceeded') && isFalse(one, 'OwnerRemediated'));
  return during('Remediating', toRemediate.length > 0, `Marked for repair: ${namesOf(toRemediate)}`);
}
