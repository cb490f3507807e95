// Whether the rest of a cluster has followed its control plane. The Cluster's status sums up its pools of every kind.
import { type Cluster, topologyOf } from '../api/cluster.js';
import type { WorkerSoak } from '../api/records.js';
import type { RolloutPolicy } from '../api/rollout-policy.js';
import { conditionOf, isFalse, isTrue, timestamp } from '../objects/conditions.js';

/** A pool that grows is not available until its new Machines are, and an autoscaler would let no soak end. */
export const GROWTH_MS = 10 * 60_000;
/** How far a Cluster's status may be behind its pools and Machines. */
const STATUS_LAG_MS = 60_000;

const AVAILABLE = 'WorkersAvailable';
const TOPOLOGY = 'TopologyReconciled';

function countsOf(cluster: Cluster | undefined): { desired: number; available: number; outdated: number } {
  const {
    desiredReplicas = 0,
    replicas = 0,
    availableReplicas = 0,
    upToDateReplicas = 0,
  } = cluster?.status?.workers ?? {};
  // A Machine that is new counts as up to date a moment after it counts at all.
  const outdated = Math.min(desiredReplicas, Math.max(0, replicas - upToDateReplicas));
  return { desired: desiredReplicas, available: availableReplicas, outdated };
}

function changedAt(cluster: Cluster, type: string): number {
  return Date.parse(conditionOf(cluster, type)?.lastTransitionTime ?? '') || 0;
}

/** What keeps it from being up to date and available, as the end of a sentence. Undefined when it is. */
export function workerShortfall(cluster: Cluster | undefined): string | undefined {
  if (!cluster) return undefined;
  const { desired, available } = countsOf(cluster);
  if (topologyOf(cluster) && !isTrue(cluster, TOPOLOGY)) return 'its topology is not reconciled';
  // Not by the counts: a Machine of no pool never counts as up to date.
  if (isTrue(cluster, 'RollingOut') || isFalse(cluster, 'WorkerMachinesUpToDate'))
    return 'its workers are not up to date';
  const unavailable = available < desired || (conditionOf(cluster, AVAILABLE) && !isTrue(cluster, AVAILABLE));
  return unavailable ? 'its workers are not available' : undefined;
}

function isFailing(cluster: Cluster): boolean {
  return conditionOf(cluster, AVAILABLE) !== undefined && !isTrue(cluster, AVAILABLE);
}

/** Until when growth explains that workers are not available. It explains no failure that came after it. */
function excusedUntil(cluster: Cluster, grownAt: number): number {
  const failedAt = isFailing(cluster) ? changedAt(cluster, AVAILABLE) : grownAt;
  return failedAt > grownAt + STATUS_LAG_MS ? 0 : Math.min(grownAt, failedAt) + GROWTH_MS;
}

/** A pool also scales up to replace a Machine that has failed, but only a while after the failure. */
function scaledUpAt(cluster: Cluster): number {
  const at = changedAt(cluster, 'ScalingUp');
  return isFailing(cluster) && at > changedAt(cluster, AVAILABLE) + STATUS_LAG_MS ? 0 : at;
}

/** The same as the shortfall, without what any healthy cluster goes through: growth, and a loss that its pools allow for. */
export function workerFault(
  cluster: Cluster | undefined,
  now: number,
  grownAt = cluster ? scaledUpAt(cluster) : 0,
): string | undefined {
  if (!cluster) return undefined;
  const { desired, available } = countsOf(cluster);
  const behind = isFalse(cluster, TOPOLOGY) || isFalse(cluster, 'WorkerMachinesUpToDate');
  // The condition leaves out MachinePools, and is True for a pool that may lose all its Machines.
  const down = isFailing(cluster) || available < desired / 2;
  return behind || (down && now >= excusedUntil(cluster, grownAt)) ? workerShortfall(cluster) : undefined;
}

/**
 * A fall of the count puts off the deadline, so a rise counts only once it has lasted. Each new Machine raises it for a
 * moment, and a health check that keeps replacing a bad one would pass for progress.
 */
function beforeSoak(outdated: number, stored: WorkerSoak | undefined, now: number): WorkerSoak {
  if (!stored || outdated <= stored.outdated) return { outdated };
  const grownAt = stored.grownAt ?? timestamp(now);
  return Math.abs(now - Date.parse(grownAt)) < STATUS_LAG_MS ? { outdated: stored.outdated, grownAt } : { outdated };
}

/** The record after a fresh read of the Cluster. Workers that are well at the first have been so since `first`. */
export function workerSoakAfter(
  cluster: Cluster | undefined,
  stored: WorkerSoak | undefined,
  now: number,
  first = timestamp(now),
): WorkerSoak {
  if (!cluster) return stored ?? { outdated: 0 };
  const { desired, outdated } = countsOf(cluster);
  if (!stored?.healthySince)
    return workerShortfall(cluster)
      ? beforeSoak(outdated, stored, now)
      : { outdated, replicas: desired, healthySince: stored ? timestamp(now) : first };
  const grownAt = desired > (stored.replicas ?? 0) ? timestamp(now) : stored.grownAt;
  const grownMs = Date.parse(grownAt ?? '') || 0;
  if (workerFault(cluster, now, grownMs)) return beforeSoak(outdated, { outdated: 0 }, now);
  // This shows what has failed and recovered between two observations.
  const recoveredAt = isTrue(cluster, AVAILABLE) ? changedAt(cluster, AVAILABLE) : 0;
  const recovered = recoveredAt > Math.max(Date.parse(stored.healthySince), grownMs + GROWTH_MS) && recoveredAt <= now;
  return {
    outdated: 0,
    replicas: desired,
    grownAt,
    healthySince: recovered ? timestamp(recoveredAt) : stored.healthySince,
  };
}

/** When the record changes although the Cluster does not. */
export function workerRecheckAt(
  cluster: Cluster | undefined,
  { grownAt, healthySince }: WorkerSoak,
): number | undefined {
  if (!cluster || !grownAt || !workerShortfall(cluster)) return undefined;
  return healthySince ? excusedUntil(cluster, Date.parse(grownAt)) : Date.parse(grownAt) + STATUS_LAG_MS;
}

/** What a watcher compares. */
export function workerFields(cluster: Cluster): unknown {
  const conditions = [AVAILABLE, TOPOLOGY, 'WorkerMachinesUpToDate'].map((type) => conditionOf(cluster, type)?.status);
  const counts = countsOf(cluster);
  return [
    conditions,
    counts.desired,
    counts.outdated,
    counts.available < counts.desired / 2,
    workerShortfall(cluster),
    cluster.status?.workers?.versions,
  ];
}

/** Workers come and go all day, and an idle policy need not hear of it. */
export function restsOnWorkers({ status }: RolloutPolicy): boolean {
  return Boolean(status?.queue ?? status?.grants ?? status?.waves?.some(({ gate }) => gate?.state === 'notDue'));
}
