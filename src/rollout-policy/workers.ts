// Whether the rest of a cluster has followed its control plane. The Cluster's status sums up its pools of every kind.
import { type Cluster, topologyOf } from '../api/cluster.js';
import type { WorkerSoak } from '../api/records.js';
import type { RolloutPolicy } from '../api/rollout-policy.js';
import { conditionOf, isFalse, isTrue, timestamp } from '../objects/conditions.js';

/** A pool that grows is not available until its new Machines are, and an autoscaler would let no soak end. */
export const GROWTH_MS = 10 * 60_000;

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
  const { desired, available, outdated } = countsOf(cluster);
  if (topologyOf(cluster) && !isTrue(cluster, TOPOLOGY)) return 'its topology is not reconciled';
  if (outdated > 0 || isFalse(cluster, 'WorkerMachinesUpToDate')) return 'its workers are not up to date';
  const unavailable = available < desired || (conditionOf(cluster, AVAILABLE) && !isTrue(cluster, AVAILABLE));
  return unavailable ? 'its workers are not available' : undefined;
}

/** The same, without what any healthy cluster goes through: growth, and a loss that its pools allow for. */
export function workerFault(
  cluster: Cluster | undefined,
  now: number,
  grownAt = cluster ? changedAt(cluster, 'ScalingUp') : 0,
): string | undefined {
  if (!cluster) return undefined;
  const { desired, available } = countsOf(cluster);
  const behind = isFalse(cluster, TOPOLOGY) || isFalse(cluster, 'WorkerMachinesUpToDate');
  const failing = conditionOf(cluster, AVAILABLE) && !isTrue(cluster, AVAILABLE);
  const growing = now < Math.min(grownAt, failing ? changedAt(cluster, AVAILABLE) : now) + GROWTH_MS;
  return behind || ((failing || (desired > 0 && available === 0)) && !growing) ? workerShortfall(cluster) : undefined;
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
  const isWell = !workerShortfall(cluster);
  if (!stored?.healthySince)
    return isWell ? { outdated, replicas: desired, healthySince: stored ? timestamp(now) : first } : { outdated };
  const grownAt = desired > (stored.replicas ?? 0) ? timestamp(now) : stored.grownAt;
  const grownMs = Date.parse(grownAt ?? '') || 0;
  if (workerFault(cluster, now, grownMs)) return { outdated };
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

/** What a watcher compares. */
export function workerFields(cluster: Cluster): unknown {
  const conditions = [AVAILABLE, TOPOLOGY, 'WorkerMachinesUpToDate'].map((type) => conditionOf(cluster, type)?.status);
  const counts = countsOf(cluster);
  return [conditions, counts.desired, counts.outdated, counts.available === 0, workerShortfall(cluster)];
}

/** Workers come and go all day, and an idle policy need not hear of it. */
export function restsOnWorkers({ status }: RolloutPolicy): boolean {
  return Boolean(status?.queue ?? status?.grants ?? status?.waves?.some(({ gate }) => gate?.state === 'notDue'));
}
