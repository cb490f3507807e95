import type { Condition, ConditionStatus } from '../api/meta.js';
import { isFuture } from './clock.js';

/** A condition before it has a time. */
export interface DesiredCondition {
  type: string;
  status: ConditionStatus;
  reason: string;
  message: string;
}

interface Conditioned {
  status?: { conditions?: Condition[] };
}

export function newCondition(
  type: string,
  status: boolean | undefined,
  reason: string,
  message = '',
): DesiredCondition {
  return { type, status: status === undefined ? 'Unknown' : status ? 'True' : 'False', reason, message };
}

/** A condition such as `ScalingUp`, which has something to say only while it is true. */
export function during(type: string, on: boolean, message?: string, reason = type): DesiredCondition {
  return on ? newCondition(type, true, reason, message) : newCondition(type, false, `Not${type}`);
}

export function conditionOf(object: Conditioned | undefined, type: string): Condition | undefined {
  return object?.status?.conditions?.find((condition) => condition.type === type);
}

export function isTrue(object: Conditioned | undefined, type: string): boolean {
  return conditionOf(object, type)?.status === 'True';
}

export function isFalse(object: Conditioned | undefined, type: string): boolean {
  return conditionOf(object, type)?.status === 'False';
}

/** `Blocked` if that is true, and otherwise `Waiting` as it stands. Undefined before Quorate has written either. */
export function waitOrBlock(object: Conditioned): Condition | undefined {
  return conditionOf(object, isTrue(object, 'Blocked') ? 'Blocked' : 'Waiting');
}

/** RFC 3339 in whole seconds, as Kubernetes writes times. */
export function timestamp(ms: number): string {
  return `${new Date(ms).toISOString().slice(0, 19)}Z`;
}

/**
 * Sets the conditions in a list that other writers share, and keeps the rest. The time moves with the status, and for
 * the types in `timedByReason` also with the reason, so that it says since when the current wait has lasted.
 */
export function withConditions(
  object: Conditioned & { metadata: { generation?: number } },
  desiredConditions: DesiredCondition[],
  now: number,
  timedByReason: readonly string[] = [],
): Condition[] {
  const conditions = [...(object.status?.conditions ?? [])];
  for (const next of desiredConditions) {
    const index = conditions.findIndex(({ type }) => type === next.type);
    const last = conditions[index];
    const stands = last?.status === next.status && (last.reason === next.reason || !timedByReason.includes(next.type));
    const { type, status, reason, message } = next;
    const observedGeneration = object.metadata.generation ?? 0;
    const wrong = timedByReason.includes(type) && isFuture(Date.parse(last?.lastTransitionTime ?? ''), now);
    const since = stands && !wrong ? last.lastTransitionTime : undefined;
    if (since && last?.reason === reason && last.message === message && last.observedGeneration === observedGeneration)
      continue;
    const lastTransitionTime = since ?? timestamp(now);
    const condition = { type, status, reason, message, lastTransitionTime, observedGeneration };
    conditions[index < 0 ? conditions.length : index] = condition;
  }
  return conditions;
}
