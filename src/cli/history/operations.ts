import { outcomeOf, type RunMemo } from '../../api/temporal/run-memo.js';
import type { OperationMemo, Saga } from '../../api/temporal/standing.js';

export interface RunRecord extends RunMemo {
  runId: string;
  /** As Temporal's client names it, such as `CONTINUED_AS_NEW`. */
  status: string;
  closedAt?: string;
}

export interface PastOperation extends Omit<OperationMemo, 'outcome'> {
  /** `abandoned`: it was cancelled, or the control plane was handed back or vanished. The workflow was `terminated`. */
  outcome: 'running' | 'paused' | 'done' | 'superseded' | 'abandoned' | 'failed' | 'terminated';
  supersededBy?: Saga;
  endedAt?: string;
  runIds: string[];
}

/** Joins one workflow's runs, oldest first, into the operations that they carried out. */
export function operationsOf(runs: RunRecord[]): PastOperation[] {
  const operations: PastOperation[] = [];
  let open: PastOperation | undefined;
  let lastClosedAt: string | undefined;

  function end(outcome: PastOperation['outcome'], endedAt: string | undefined, supersededBy?: Saga): void {
    if (open) Object.assign(open, { outcome, endedAt, supersededBy });
    open = undefined;
  }
  function endAs(outcome: OperationMemo['outcome'], at: string | undefined): void {
    if (outcome === 'done' || outcome === 'failed' || outcome === 'abandoned') end(outcome, at);
    else if (outcome) end('superseded', at, outcome);
  }

  for (const { runId, status, closedAt, opening, endings, operation } of runs) {
    if (open && opening) {
      open.outcome = opening === 'paused' ? 'paused' : 'running';
      endAs(outcomeOf(open.saga, opening, endings), lastClosedAt);
    }
    if (operation) {
      const { saga, cause, generation, startedAt } = operation;
      if (!open) {
        open = { saga, cause, generation, startedAt, outcome: 'running', runIds: [] };
        operations.push(open);
      }
      open.runIds.push(runId);
      endAs(operation.outcome, closedAt);
    }
    // No observation follows the last step of a deletion.
    if (status === 'COMPLETED') end(open?.saga === 'deletion' ? 'done' : 'abandoned', closedAt);
    else if (status === 'TERMINATED' || status === 'CANCELLED') end('terminated', closedAt);
    else if (status === 'FAILED' || status === 'TIMED_OUT') end('failed', closedAt);
    lastClosedAt = closedAt;
  }
  return operations;
}
