// How long a control plane has stayed healthy.
import type { Progress } from '../../../api/records.js';
import { isFalse, isTrue, timestamp } from '../../../objects/conditions.js';
import { unhealthyReason } from '../../model/health.js';
import {
  isIntact,
  isRecent,
  KUBELET_RESTART_MS,
  mayBeMarkedForRestart,
  readyChangedAt,
  reportedBy,
  restartDeadlines,
  runningSince,
} from '../../model/kubelet-restart.js';
import type { ControlPlaneState, Replica } from '../../model/model.js';

export type Soak = Pick<Progress, 'healthySince' | 'kubeletRestarts'>;

/** A package upgrade may restart a kubelet twice. One that restarts more often in one soak may be crashing. */
const MAX_RESTARTS = 2;

/** It has no readiness probe, so while its container runs and its Node is ready, only a kubelet restart changes its readiness. */
const INDICATOR_POD = 'kube-controller-manager';

export function isHealthy(s: ControlPlaneState, replica: Replica): boolean {
  return !unhealthyReason(s, replica) && isTrue(replica.node, 'Ready');
}

/** Its containers have run all through the soak, and nothing is wrong that a kubelet restart would not explain. */
function hasKeptRunning(s: ControlPlaneState, replica: Replica, since: number): boolean {
  const failed = isFalse(replica.machine, 'HealthCheckSucceeded') && !mayBeMarkedForRestart(s, replica);
  return runningSince(replica) <= since && isIntact(s, replica) && !failed;
}

/** When its Node and its pods last turned ready or not during the soak, other than by a kubelet restart. */
function unexplained(replica: Replica, since: number): number[] {
  const restartedAt = readyChangedAt(replica.pods[INDICATOR_POD]);
  const explainedUntil = restartedAt > since ? restartedAt + KUBELET_RESTART_MS : since;
  return reportedBy(replica)
    .map(readyChangedAt)
    .filter((at) => at > explainedUntil);
}

function restartsOf(s: ControlPlaneState, { name, pods }: Replica, since: number, { kubeletRestarts }: Soak): string[] {
  const at = readyChangedAt(pods[INDICATOR_POD]);
  const latest = isTrue(pods[INDICATOR_POD], 'Ready') && at > since && at <= s.now ? [timestamp(at)] : [];
  return [...new Set([...(kubeletRestarts?.[name] ?? []), ...latest])];
}

/** Every pod of a Node that stops reporting is marked not ready. So afterwards an outage of any length looks like a restart. */
function unseenOutage(s: ControlPlaneState, { name, node }: Replica, { kubeletRestarts }: Soak): number[] {
  const at = readyChangedAt(node);
  const seen = kubeletRestarts?.[name]?.some((restart) => Math.abs(Date.parse(restart) - at) < KUBELET_RESTART_MS);
  return seen || isRecent(s, at) ? [] : [at];
}

/** The record after a fresh view of the cluster. It is empty while a Machine is unhealthy. */
export function soakAfter(s: ControlPlaneState, stored: Soak): Soak {
  const since = Date.parse(stored.healthySince ?? '') || s.now;
  const steady = stored.healthySince ? s.active.filter((replica) => hasKeptRunning(s, replica, since)) : [];
  const others = s.active.filter((replica) => !steady.includes(replica));
  if (!others.every((replica) => isHealthy(s, replica))) return {};

  const restarts = steady
    .map((replica): [string, string[]] => [replica.name, restartsOf(s, replica, since, stored)])
    .filter(([, times]) => times.length > 0);
  // These also show what has failed and recovered between two observations.
  const recoveries = [
    ...others.flatMap((replica) => reportedBy(replica).map(readyChangedAt)),
    // A kubelet reports its Node and each pod by itself, so the sign of its restart may be yet to come.
    ...steady.flatMap((replica) => unexplained(replica, since)).filter((at) => !isRecent(s, at)),
    ...steady.flatMap((replica) => unseenOutage(s, replica, stored)),
    ...restarts.flatMap(([, times]) => times.slice(MAX_RESTARTS).map(Date.parse)),
  ].filter((at) => at > since && at <= s.now);
  if (recoveries.length > 0) return { healthySince: timestamp(Math.max(...recoveries)) };
  return {
    healthySince: timestamp(since),
    kubeletRestarts: restarts.length > 0 ? Object.fromEntries(restarts) : undefined,
  };
}

/** When it will be known whether each recent change of readiness was a kubelet restart. No soak ends before. */
export function soakDeadlines(s: ControlPlaneState, { healthySince }: Soak): number[] {
  const since = Date.parse(healthySince ?? '');
  return s.active
    .filter((replica) => hasKeptRunning(s, replica, since))
    .flatMap((replica) => [
      ...restartDeadlines(s, replica),
      ...unexplained(replica, since)
        .filter((at) => isRecent(s, at))
        .map((at) => at + KUBELET_RESTART_MS),
    ]);
}

/** When its health will have lasted so long. Infinity while it is not healthy. */
export function soakedAt(s: ControlPlaneState, soak: Soak, ms: number): number {
  return soak.healthySince ? Math.max(Date.parse(soak.healthySince) + ms, ...soakDeadlines(s, soak)) : Infinity;
}
