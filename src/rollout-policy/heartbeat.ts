// A queue looks the same whether or not the policy's workflow still runs, so that workflow says when it last did.
import type { RolloutPolicy } from '../api/rollout-policy.js';
import { timestamp } from '../objects/conditions.js';

/** No wait depends on events alone. */
export const BUSY_RECHECK_MS = 10 * 60_000;
const SILENCE_MS = 3 * BUSY_RECHECK_MS;

/** Undefined while no rollout is on record. */
export function heartbeatOf(policy: RolloutPolicy | undefined): number | undefined {
  return Date.parse(policy?.status?.lastHeartbeatTime ?? '') || undefined;
}

/** It is valid for half of the longest sleep, so most reconciles write nothing and the one after a sleep does. */
export function nextHeartbeat(policy: RolloutPolicy, now: number): string {
  const last = heartbeatOf(policy) ?? 0;
  return timestamp(Math.abs(now - last) < BUSY_RECHECK_MS / 2 ? last : now);
}

export function isSilent(policy: RolloutPolicy | undefined, now: number): boolean {
  return now - (heartbeatOf(policy) ?? now) >= SILENCE_MS;
}
