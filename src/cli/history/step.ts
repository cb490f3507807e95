import type { AuditEntry } from '../../api/records.js';
import type { Saga } from '../../api/temporal/standing.js';

/** Something that Quorate did or waited for. */
export interface Step {
  type: 'step' | 'wait' | 'blocked';
  at: string;
  /** The activity, or the reason of the `Waiting` or `Blocked` condition. A pool's waits have none. */
  name?: string;
  message: string;
  /** `skipped`: on fresh reads it was no longer due. `interrupted`: its workflow ended first. */
  outcome: 'running' | 'done' | 'skipped' | 'failed' | 'interrupted';
  /** Up to now, for one that has not ended. */
  durationSeconds: number;
  endedAt?: string;
  machine?: string;
  /** Set where there was more than one. */
  attempts?: number;
  /** Why the last failed attempt failed. */
  failure?: string;
}

/** With what tells its operation. */
export interface RecordedStep extends Step {
  runId: string;
  saga?: Saga;
}

/** An entry of an audit trail, and the object that has it. */
export interface Audit extends Pick<AuditEntry, 'at' | 'action' | 'subject' | 'by' | 'reason' | 'controlPlanes'> {
  type: 'audit';
  message: string;
  object: { kind: string; namespace?: string; name: string };
}

export type Entry = Step | Audit;

export function secondsBetween(start: string, end?: string): number {
  return Math.max(0, Math.round(((end ? Date.parse(end) : Date.now()) - Date.parse(start)) / 1_000));
}

export function inTimeOrder<T extends { at: string }>(entries: T[]): T[] {
  return entries.toSorted((a, b) => Date.parse(a.at) - Date.parse(b.at));
}

/** Whether it had not ended by then. */
export function reaches({ endedAt }: { endedAt?: string }, since: number): boolean {
  return endedAt === undefined || Date.parse(endedAt) >= since;
}
