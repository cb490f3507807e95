import type { ControlPlane } from '../../api/control-plane.js';
import type { Machine } from '../../api/machine.js';
import type { Condition } from '../../api/meta.js';
import { Annotation, Label } from '../../api/names.js';
import { clusterNameOf, controllerOf, hasAnnotation, isDeleting } from '../../api/objects.js';
import { type MachineDeployment, MachineDeployments } from '../../api/pool.js';
import { isA } from '../../api/resource.js';
import type { RolloutPolicy } from '../../api/rollout-policy.js';
import type { Pacing, Standing, State, Tolerance } from '../../api/temporal/standing.js';
import { conditionOf, isTrue, timestamp } from '../../objects/conditions.js';
import { unknownAmong } from '../../objects/last-known.js';
import { asLabelValue } from '../../objects/naming.js';
import { versionCounts } from '../../objects/versions.js';
import { restraintsOf } from '../../rollout-policy/override.js';
import { isHandedOver } from '../model/pause.js';
import { SETTLED } from '../model/settled.js';
import { FAULT_TOLERANT, toleranceIn } from '../model/tolerance.js';
import { holdOf, stateOf } from './standing.js';

/** A control plane or a worker pool in one line, from its status alone. */
export interface Summary extends Pick<Standing, 'hold' | 'holds' | 'override'> {
  kind: string;
  namespace?: string;
  name: string;
  cluster?: string;
  /** As the spec asks for it. */
  version?: string;
  /** The oldest that any of its Machines runs. */
  runningVersion?: string;
  /** How many run each version, the oldest first. */
  runningVersions?: { version: string; replicas?: number }[];
  /** The status of its `Available` condition. */
  available: string;
  /** `upToDate` is absent until the current spec has been observed. */
  replicas: { desired: number; current: number; ready: number; upToDate?: number; unknown: number };
  /** When the replicas that are unknown were last seen. */
  lastSeen?: string;
  /** Of a control plane whose etcd Quorate runs, while that can be seen. */
  etcd?: Tolerance;
  /** The first of `Deleting`, `Remediating`, `RollingOut`, `ScalingUp` and `ScalingDown` that is true. */
  operation?: string;
  /** `Pending` until its spec has been observed. */
  state: State | 'Pending';
  reason?: string;
  since?: string;
  message?: string;
  pacing?: Pacing;
}

export type Group = ControlPlane | MachineDeployment;

const OPERATIONS = ['Deleting', 'Remediating', 'RollingOut', 'ScalingUp', 'ScalingDown'];

/** Finds the Machines of any control plane or pool, after one pass over them. */
export function machinesBy(machines: Machine[]): (group: Group) => Machine[] {
  const index = new Map<string, Machine[]>();
  for (const machine of machines) {
    const { namespace, labels } = machine.metadata;
    const pool = labels?.[Label.deploymentName];
    const owner = pool ? { kind: MachineDeployments.kind, name: pool } : controllerOf(machine);
    const key = `${namespace}/${owner?.kind}/${asLabelValue(owner?.name ?? '')}`;
    if (!index.get(key)?.push(machine)) index.set(key, [machine]);
  }
  return ({ kind, metadata }) => index.get(`${metadata.namespace}/${kind}/${asLabelValue(metadata.name)}`) ?? [];
}

/** False where its summary would be the same without them, which spares a large fleet its longest list. */
export function needsMachines(group: Group): boolean {
  const { replicas = 0, readyReplicas = 0, conditions = [] } = group.status ?? {};
  const mayBeUnknown = readyReplicas < replicas || conditions.some(({ status }) => status === 'Unknown');
  return mayBeUnknown || (replicas > 0 && !reportedVersions(group));
}

/** `policies` are those that select it, whose holds count as its own. */
export function summaryOf(group: Group, machines: Machine[], policies: RolloutPolicy[] = []): Summary {
  const { kind, metadata, status = {} } = group;
  const isPool = isA(MachineDeployments, group);
  const unknown = unknownAmong(machines);
  const operation = OPERATIONS.find((type) => isTrue(group, type));
  const observed = status.observedGeneration === metadata.generation;
  const running = reportedVersions(group) ?? versionCounts(machines.flatMap((machine) => versionOf(machine) ?? []));
  return {
    kind,
    namespace: metadata.namespace,
    name: metadata.name,
    cluster: isPool ? group.spec.clusterName : clusterNameOf(group),
    version: wantedVersion(group),
    runningVersion: running[0]?.version ?? (isPool ? undefined : group.status?.version),
    runningVersions: running.length > 0 ? running : undefined,
    available: conditionOf(group, 'Available')?.status ?? 'Unknown',
    replicas: {
      desired: group.spec.replicas ?? 1,
      current: status.replicas ?? 0,
      ready: status.readyReplicas ?? 0,
      upToDate: observed ? status.upToDateReplicas : undefined,
      unknown: unknown?.replicas ?? 0,
    },
    lastSeen: unknown && timestamp(unknown.lastSeen),
    etcd: marginOf(group),
    operation,
    ...restraintsOf({ plane: group, policies }),
    ...stateIn(group, conditionOf(group, operation ?? '')),
  };
}

export function versionOf({ spec, status }: Machine): string | undefined {
  return status?.nodeInfo?.kubeletVersion || spec.version;
}

function wantedVersion(group: Group): string | undefined {
  return isA(MachineDeployments, group) ? group.spec.template.spec.version : group.spec.version;
}

/** RKE2 and older releases of Cluster API count no versions, but Machines that are all up to date have only one. */
function reportedVersions(group: Group): Summary['runningVersions'] {
  const { versions, replicas, upToDateReplicas, observedGeneration } = group.status ?? {};
  if (versions?.length) return versions;
  if (!replicas || upToDateReplicas !== replicas || observedGeneration !== group.metadata.generation) return undefined;
  const version = isA(MachineDeployments, group) ? wantedVersion(group) : group.status?.version;
  return version ? [{ version, replicas }] : undefined;
}

function stateIn(group: Group, operation?: Condition): Pick<Summary, 'state' | 'reason' | 'since' | 'message'> {
  const because = (cause?: Partial<Condition>): Pick<Summary, 'since' | 'message'> => ({
    since: cause?.lastTransitionTime,
    message: cause?.message || undefined,
  });
  const hold = stallOf(group);
  if (hold) return { state: stateOf(hold), reason: hold.reason, ...because(hold) };

  const { generation } = group.metadata;
  const settled = conditionOf(group, SETTLED);
  // Once it is handed over, upstream keeps its counters no longer.
  const stale = settled ? settled.observedGeneration !== generation : isHandedOver(group);
  if (stale || group.status?.observedGeneration !== generation) return { state: 'Pending', ...because(operation) };
  // The first failed read moves no other condition.
  if (settled?.status === 'Unknown') return { state: 'Waiting', reason: settled.reason, ...because(settled) };
  const unfinished = settled ? (settled.status === 'True' ? undefined : settled) : (operation ?? shortfallOf(group));
  return unfinished || isDeleting(group)
    ? { state: 'Working', ...because(operation ?? unfinished) }
    : { state: 'Settled' };
}

/** What keeps a pool, or a control plane that upstream runs, from being settled. Neither has a condition for that. */
function shortfallOf(group: Group): Partial<Condition> | undefined {
  const { replicas = 0, readyReplicas = 0, upToDateReplicas = 0 } = group.status ?? {};
  const desired = group.spec.replicas ?? 1;
  const [available, ready] = [conditionOf(group, 'Available'), conditionOf(group, 'MachinesReady')];
  if (available?.status !== 'True') return available ?? { message: 'It is not available yet.' };
  if (ready && ready.status !== 'True') return ready;
  if ([replicas, readyReplicas, upToDateReplicas].every((count) => count === desired)) return undefined;
  return {
    message: `${desired} replicas are wanted: ${replicas} exist, ${readyReplicas} are ready and ${upToDateReplicas} are up to date.`,
  };
}

/** Lost quorum takes the API server with it, so a margin that is only last known is not passed on. */
function marginOf(group: Group): Tolerance | undefined {
  const tolerance = toleranceIn(conditionOf(group, FAULT_TOLERANT));
  const unread = [Annotation.unreachableSince, Annotation.etcdUnreachableSince].some((name) =>
    hasAnnotation(group, name),
  );
  const outOfDate = ['TemporalUnavailable', 'ObservationRefused', 'Paused'].includes(stallOf(group)?.reason ?? '');
  return tolerance?.canLose && (unread || outOfDate) ? undefined : tolerance;
}

function stallOf(group: Group): Condition | undefined {
  const as = (type: string, source: string): Condition | undefined => {
    const found = conditionOf(group, source);
    return found?.status === 'True' ? { ...found, type, reason: source } : undefined;
  };
  // To upstream, a control plane that was handed over is paused.
  const pause = isHandedOver(group) ? undefined : as('Waiting', 'Paused');
  return pause ?? as('Blocked', 'TemporalUnavailable') ?? as('Blocked', 'StepFailed') ?? holdOf(group);
}
