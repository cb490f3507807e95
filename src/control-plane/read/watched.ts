import type { Cluster } from '../../api/cluster.js';
import type { ControlPlane } from '../../api/control-plane.js';
import type { Node, Pod, Secret } from '../../api/core.js';
import type { Machine } from '../../api/machine.js';
import type { Condition, KubeObject } from '../../api/meta.js';
import { Annotation } from '../../api/names.js';
import { clusterNameOf, controllerOf, hasAnnotation, isDeleting } from '../../api/objects.js';
import type { RolloutPolicy } from '../../api/rollout-policy.js';
import { conditionOf, isFalse, isTrue } from '../../objects/conditions.js';
import { holdsOf, isHoldAnnotation } from '../../objects/hold.js';
import { isHandedOver } from '../model/pause.js';
import { SETTLED } from '../model/settled.js';

const READ_OF_MACHINES = [
  'Ready',
  'Available',
  'Deleting',
  'HealthCheckSucceeded',
  'OwnerRemediated',
  'InfrastructureReady',
  'Updating',
];

/** Whatever changes with the spec, which moves the generation, or with the metadata that people and controllers set. */
function declared({ metadata }: KubeObject): unknown {
  const { generation, deletionTimestamp, labels, annotations = {}, ownerReferences, finalizers } = metadata;
  const theirs = Object.entries(annotations).filter(
    ([name]) => name !== Annotation.intent && name !== Annotation.progress && name !== Annotation.audit,
  );
  return [generation, deletionTimestamp, labels, theirs, ownerReferences, finalizers];
}

function states(object: { status?: { conditions?: Condition[] } }, types: string[]): unknown {
  return types.map((type) => conditionOf(object, type)).map((found) => [found?.status, found?.reason]);
}

/** The parts of each kind that the planner reads and does not write. Heartbeats and our own status are not among them. */
export const Relevant = {
  declared,
  controlPlane: (plane: ControlPlane): unknown => [
    declared(plane),
    plane.status === undefined,
    conditionOf(plane, 'Settled')?.reason === 'TemporalUnavailable',
    isHandedOver(plane) && conditionOf(plane, 'Paused'),
    // A person has let it go on without its policy.
    conditionOf(plane, 'Blocked')?.reason === 'PolicyMissing' && !hasAnnotation(plane, Annotation.progress),
  ],
  apartFromHolds: ({ metadata, ...plane }: ControlPlane): unknown => {
    const others = Object.entries(metadata.annotations ?? {}).filter(([name]) => !isHoldAnnotation(name));
    return Relevant.controlPlane({ ...plane, metadata: { ...metadata, annotations: Object.fromEntries(others) } });
  },
  policy: (policy: RolloutPolicy): unknown => [declared(policy), policy.status === undefined],
  /** What a policy's workflow reads of a control plane. */
  member: (plane: ControlPlane): unknown => {
    const { labels, generation, deletionTimestamp, annotations } = plane.metadata;
    const seen = [plane.status?.observedGeneration, plane.status?.version, annotations?.[Annotation.progress]];
    const paused = conditionOf(plane, 'Waiting')?.reason === 'Paused';
    return [
      labels,
      generation,
      deletionTimestamp,
      seen,
      paused,
      holdsOf(plane).map(({ name }) => name),
      annotations?.[Annotation.override],
      clusterNameOf(plane),
      plane.status?.replicas === (plane.spec.replicas ?? 1),
      isTrue(plane, 'RollingOut'),
      isTrue(plane, 'Available'),
    ];
  },
  cluster: ({ metadata, status }: Cluster): unknown => [
    metadata.generation,
    metadata.labels,
    metadata.deletionTimestamp,
    metadata.annotations?.[Annotation.upgradeStep],
    status?.initialization,
    status?.failureDomains,
  ],
  machine: (machine: Machine): unknown => {
    const { nodeRef, nodeInfo, addresses, certificatesExpiryDate } = machine.status ?? {};
    const facts = [nodeRef, nodeInfo?.kubeletVersion, addresses, certificatesExpiryDate];
    return [declared(machine), facts, states(machine, READ_OF_MACHINES)];
  },
  /** Those parts of `machine` that a next step may be waiting for. */
  machineProgress: (machine: Machine): unknown => [
    machine.metadata.deletionTimestamp,
    machine.metadata.annotations,
    machine.status?.nodeRef,
    isTrue(machine, 'Ready'),
    conditionOf(machine, 'Deleting')?.reason === 'WaitingForPreTerminateHook',
    isFalse(machine, 'OwnerRemediated'),
  ],
  node: (node: Node): unknown => [
    node.metadata.labels,
    node.metadata.annotations,
    node.metadata.deletionTimestamp,
    node.spec,
    node.status?.addresses,
    node.status?.nodeInfo?.kubeletVersion,
    states(node, ['Ready']),
  ],
  pod: (pod: Pod): unknown => [pod.status?.phase, states(pod, ['Ready'])],
};

/**
 * Whether the watcher plans this control plane on its caches, and does its polling. It does so while something is under
 * way or wrong. A new spec, a pause, a long task, a restore and any change to a settled cluster go straight to the workflow.
 */
export function isPlannedOnCaches(plane: ControlPlane): boolean {
  const settled = conditionOf(plane, SETTLED);
  return (
    settled !== undefined &&
    settled.status !== 'True' &&
    !['Paused', 'Handover', 'TemporalUnavailable', 'ObservationRefused'].includes(settled.reason ?? '') &&
    plane.status?.observedGeneration === plane.metadata.generation &&
    hasAnnotation(plane, Annotation.initialized) &&
    !hasAnnotation(plane, Annotation.task) &&
    !hasAnnotation(plane, Annotation.restore) &&
    !isDeleting(plane)
  );
}

/** Every Machine, also a worker, has a Secret of boot data with its cluster's label. */
export function withoutBootData({ data, ...secret }: Secret): Secret {
  const isBootData = data?.format !== undefined && controllerOf(secret)?.kind.endsWith('Config');
  return isBootData ? secret : { ...secret, data };
}

/** What a watcher has to remember of a workload cluster's objects. A Node's images and a pod's containers are most of them. */
export const Kept = {
  node: ({ status, ...node }: Node): Node => ({
    ...node,
    status: {
      addresses: status?.addresses,
      nodeInfo: { kubeletVersion: status?.nodeInfo?.kubeletVersion },
      conditions: status?.conditions?.filter(({ type }) => type === 'Ready'),
    },
  }),
  pod: ({ apiVersion, kind, metadata: { namespace, name, uid, resourceVersion }, spec, status }: Pod): Pod => ({
    apiVersion,
    kind,
    metadata: { namespace, name, uid, resourceVersion },
    spec: { nodeName: spec?.nodeName },
    status: { phase: status?.phase, conditions: status?.conditions?.filter(({ type }) => type === 'Ready') },
  }),
};
