import type { Machine } from '../api/machine.js';
import type { Condition } from '../api/meta.js';
import { type DesiredCondition, newCondition, timestamp } from './conditions.js';

/** A read that failed says nothing about what is there. `since` is when such reads began to fail. */
export type Reading<T> = { known: true; value: T } | Unknown;

export interface Unknown {
  known: false;
  cause: string;
  since: number;
}

export interface GracePeriods {
  /** How long reads may fail before the connection shows as down. */
  connectionMs: number;
  /** How long last-known conditions stand before they turn Unknown. */
  conditionsMs: number;
}

export const DEFAULT_GRACE: GracePeriods = { connectionMs: 50_000, conditionsMs: 5 * 60_000 };

/** The condition for something that could not be read: the last one for the grace period, and Unknown after it. */
export function lastKnown(
  type: string,
  last: Condition | undefined,
  { since }: Unknown,
  { now, grace }: { now: number; grace: GracePeriods },
): DesiredCondition {
  if (now - since >= grace.conditionsMs)
    return newCondition(type, undefined, 'ConnectionDown', `Not observed since ${timestamp(since)}`);
  if (!last) return newCondition(type, undefined, 'InspectionFailed', 'Not observed yet');
  return { type, status: last.status, reason: last.reason ?? 'Unknown', message: last.message ?? '' };
}

/** The time in a condition that has turned Unknown for want of a connection. Upstream's have one too. */
export function lastSeenIn(condition: Condition | undefined): number | undefined {
  if (condition?.reason !== 'ConnectionDown') return undefined;
  const [time] = condition.message?.match(/\d{4}-\d\d-\d\dT[\d:]{8}Z/) ?? [];
  return Date.parse(time ?? condition.lastTransitionTime ?? '') || undefined;
}

/** The Machines whose last-known status has run out, and the earliest time at which one of them was last seen. */
export function unknownAmong(
  machines: Machine[],
): { replicas: number; lastSeen: number; sentence: string } | undefined {
  const times = machines
    .map(({ status }) => Math.min(...(status?.conditions ?? []).map((one) => lastSeenIn(one) ?? Infinity)))
    .filter(Number.isFinite);
  if (times.length === 0) return undefined;
  const lastSeen = Math.min(...times);
  const sentence = `${times.length} of ${machines.length} replicas unknown, last seen at ${timestamp(lastSeen)}`;
  return { replicas: times.length, lastSeen, sentence };
}

/** The moments still to come at which an outage changes status. */
export function graceDeadlines({ since }: Unknown, { now, grace }: { now: number; grace: GracePeriods }): number[] {
  return [since + grace.connectionMs, since + grace.conditionsMs].filter((deadline) => deadline > now);
}
