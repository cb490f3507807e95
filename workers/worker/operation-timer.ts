// Runs inside workflows. A run's memo describes only its own part of an operation, so the start is handed from run to run.
import { outcomeOf, type RunMemo } from '../../src/api/temporal/run-memo.js';
import type { OperationMemo, Saga } from '../../src/api/temporal/standing.js';

/** Plain JSON, for a header. */
export interface Span {
  saga: Saga;
  /** Unknown where a release that handed on no start has begun it. */
  startedAt?: string;
  end?: { at: number; outcome: NonNullable<OperationMemo['outcome']> };
}

/** Follows one run's memo. An operation that is paused goes on, as it does in `quorate history`. */
export class OperationTimer {
  /** `open` is the operation that earlier runs have left unfinished. */
  constructor(private open: Span | undefined) {}

  /** That operation with its end, once, if the run finds that it is over. */
  endedBefore({ opening, endings }: RunMemo, now: number): Span | undefined {
    const { open } = this;
    const outcome = open && opening && outcomeOf(open.saga, opening, endings);
    if (!outcome) return undefined;
    this.open = undefined;
    return { ...open, end: { at: now, outcome } };
  }

  /** What the next run gets. */
  handedOn({ operation }: RunMemo, now: number): Span | undefined {
    if (!operation) return this.open;
    const { saga, outcome } = operation;
    const { startedAt } = this.open?.saga === saga ? this.open : operation;
    return { saga, startedAt, end: outcome && { at: now, outcome } };
  }
}
