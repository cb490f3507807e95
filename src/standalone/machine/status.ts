import type { Node } from '../../api/core.js';
import type { Machine } from '../../api/machine.js';
import type { ConditionGate } from '../../api/meta.js';
import { Annotation } from '../../api/names.js';
import { annotationOf, isDeleting } from '../../api/objects.js';
import { listed } from '../../api/text.js';
import {
  conditionOf,
  type DesiredCondition,
  newCondition,
  timestamp,
  withConditions,
} from '../../objects/conditions.js';
import { lastKnown, lastSeenIn } from '../../objects/last-known.js';
import { isDone, mirror } from '../part.js';
import { timeOf } from '../plan.js';
import { summarize } from '../summary.js';
import { type MachineView, nodeOf } from './view.js';

const NODE_TYPES = ['NodeReady', 'NodeHealthy'];
const PRESSURES = ['MemoryPressure', 'DiskPressure', 'PIDPressure'];

interface Report {
  status: NonNullable<Machine['status']>;
  desiredConditions: DesiredCondition[];
  state: string;
  deadlines: number[];
}

export function machineStatus(view: MachineView, deleting: DesiredCondition): Report {
  const { machine, config, host, now } = view;
  const { spec, status: last = {} } = machine;
  const node = nodeOf(view);
  const hasData = spec.bootstrap.dataSecretName !== undefined;
  const provisioned =
    last.initialization?.infrastructureProvisioned || (isDone(host, 'provisioned') && spec.providerID !== undefined);
  const nodeRef = last.nodeRef ?? (node && { name: node.metadata.name });

  const inputs = [
    bootData(view),
    mirror('InfrastructureReady', host, provisioned),
    ...nodeConditions(view),
    newCondition('Updating', false, 'NotUpdating'),
    deleting,
  ];
  const gates: ConditionGate[] = [
    { conditionType: 'Deleting', polarity: 'Negative' },
    ...['BootstrapConfigReady', 'InfrastructureReady', 'NodeHealthy'].map((conditionType) => ({ conditionType })),
    ...(conditionOf(machine, 'HealthCheckSucceeded') ? [{ conditionType: 'HealthCheckSucceeded' }] : []),
    ...(spec.readinessGates ?? []),
  ];
  const ready = summarize('Ready', gates, withConditions(machine, inputs, now));
  const readySince = conditionOf({ status: { conditions: withConditions(machine, [ready], now) } }, 'Ready');
  const availableAt = timeOf(readySince?.lastTransitionTime) + (spec.minReadySeconds ?? 0) * 1000;
  const available = availability(ready, spec.minReadySeconds ? availableAt : 0, now);
  const expiry = [machine, config?.object]
    .map((object) => timeOf(object && annotationOf(object, Annotation.certificatesExpiry)))
    .find(Boolean);
  const phase = nodeRef ? 'Running' : spec.providerID ? 'Provisioned' : hasData ? 'Provisioning' : 'Pending';

  return {
    status: {
      observedGeneration: machine.metadata.generation,
      phase: isDeleting(machine) ? 'Deleting' : phase,
      initialization: { bootstrapDataSecretCreated: hasData, infrastructureProvisioned: provisioned },
      nodeRef,
      nodeInfo: node?.status?.nodeInfo ?? last.nodeInfo,
      addresses: host.object?.status?.addresses?.map(({ type, address }) => ({ type, address })) ?? last.addresses,
      failureDomain: host.object?.status?.failureDomain ?? last.failureDomain,
      certificatesExpiryDate: expiry ? timestamp(expiry) : undefined,
    },
    desiredConditions: [available, ready, ...inputs],
    state: ready.message.split('\n')[0]?.slice(2) || available.message || 'Running and available',
    deadlines: available.reason === 'WaitingForMinReadySeconds' ? [availableAt] : [],
  };
}

function bootData({ machine, cluster, config }: MachineView): DesiredCondition {
  const type = 'BootstrapConfigReady';
  const { clusterName, bootstrap } = machine.spec;
  if (!cluster) return newCondition(type, false, 'WaitingForCluster', `Cluster ${clusterName} does not exist.`);
  if (config) return mirror(type, config, bootstrap.dataSecretName !== undefined);
  if (bootstrap.dataSecretName) return newCondition(type, true, 'DataSecretProvided');
  return newCondition(type, false, 'InvalidConfig', 'Set spec.bootstrap.configRef or spec.bootstrap.dataSecretName.');
}

function availability(ready: DesiredCondition, availableAt: number, now: number): DesiredCondition {
  if (ready.status !== 'True') return newCondition('Available', false, 'NotReady', 'The Machine is not ready.');
  if (now >= availableAt) return newCondition('Available', true, 'Available');
  return newCondition('Available', false, 'WaitingForMinReadySeconds', `Available from ${timestamp(availableAt)}.`);
}

function nodeConditions(view: MachineView): DesiredCondition[] {
  const { machine, host, workload } = view;
  const { providerID } = machine.spec;
  const both = (status: false | undefined, reason: string, message: string): DesiredCondition[] =>
    NODE_TYPES.map((type) => newCondition(type, status, reason, message));
  const unseen = (message: string): DesiredCondition[] => both(undefined, 'InspectionFailed', message);

  if (!workload) {
    if (isDeleting(machine)) return unseen('The Machine is being deleted.');
    if (!providerID) return unseen(`Waiting for ${host.title} to report spec.providerID.`);
    return unseen('Waiting for the control plane to be initialised.');
  }
  if (!workload.known) {
    // The workflow may have forgotten when the outage began.
    const since = Math.min(workload.since, lastSeenIn(conditionOf(machine, 'NodeReady')) ?? Infinity);
    return NODE_TYPES.map((type) => lastKnown(type, conditionOf(machine, type), { ...workload, since }, view));
  }

  const node = nodeOf(view);
  if (node) return nodeHealthConditions(node);
  const names = workload.value.nodes.map(({ metadata }) => metadata.name);
  if (names.length > 1)
    return unseen(`Nodes ${listed(names)} share the provider ID ${providerID}. Delete all but one.`);
  const name = machine.status?.nodeRef?.name;
  if (name) return both(false, 'NodeDeleted', `Node ${name} has been deleted.`);
  return unseen(`Waiting for a Node with the provider ID ${providerID}. If none comes, read the host's boot log.`);
}

function nodeHealthConditions(node: Node): DesiredCondition[] {
  const conditions = node.status?.conditions ?? [];
  const named = (type: string, word: string, gates: ConditionGate[]): DesiredCondition => {
    const summary = summarize(word, gates, conditions);
    return { ...summary, type, reason: `Node${summary.reason}`, message: summary.message.replaceAll('* ', 'Node.') };
  };
  const ready = { conditionType: 'Ready' };
  const pressures = PRESSURES.filter((type) => conditionOf(node, type)).map(
    (conditionType): ConditionGate => ({ conditionType, polarity: 'Negative' }),
  );
  return [named('NodeReady', 'Ready', [ready]), named('NodeHealthy', 'Healthy', [ready, ...pressures])];
}
