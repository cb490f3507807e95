// Runs inside workflows. Only they know where an operation begins and ends, and they say so in their memo.
import {
  defaultPayloadConverter,
  proxySinks,
  type Sinks,
  type WorkflowInterceptors,
  workflowInfo,
} from '@temporalio/workflow';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import { outcomeOf, type RunMemo } from '../../src/api/temporal/run-memo.js';
import type { OperationMemo } from '../../src/api/temporal/standing.js';
import type { Carried } from '../../workflows/control-plane/run.js';

export type OperationNote = Omit<OperationMemo, 'startedAt'>;

export interface OperationSinks extends Sinks {
  operations: { note(ref: EntityRef, runId: string | undefined, operation: OperationNote): void };
}

/**
 * The header in which a run leaves the end of its operation for the next run to report. A wake-up that arrives during a
 * run's last task makes Temporal repeat that task, and with it any call of a sink.
 */
const ENDED = 'quorate-operation-ended';

/** Tells the worker when an operation starts and ends. A sink leaves nothing in the history, and is not replayed. */
export function interceptors(): WorkflowInterceptors {
  const { operations } = proxySinks<OperationSinks>();
  const memo = (): RunMemo => workflowInfo().memo ?? {};
  let ref: EntityRef | undefined;
  let unfinished: Carried['unfinished'];
  let generation = 0;
  let started = false;

  function note(runId: string | undefined, operation: OperationNote): void {
    if (ref && !workflowInfo().unsafe.isReplaying) operations.note(ref, runId, operation);
  }

  return {
    inbound: [
      {
        execute(input, next) {
          ref = input.args[0] as EntityRef | undefined;
          ({ unfinished, generation = 0 } = (input.args[1] as Carried | undefined) ?? {});
          const ended = input.headers[ENDED];
          if (ended) note(workflowInfo().continuedFromExecutionRunId, defaultPayloadConverter.fromPayload(ended));
          return next(input);
        },
      },
    ],
    outbound: [
      {
        continueAsNew(input, next) {
          const { operation } = memo();
          if (!operation?.outcome) return next(input);
          return next({
            ...input,
            headers: { ...input.headers, [ENDED]: defaultPayloadConverter.toPayload(operation) },
          });
        },
      },
    ],
    internals: [
      {
        concludeActivation(input, next) {
          const { opening, operation } = memo();
          const { runId } = workflowInfo();
          // The run before may have grown too long just as its operation ended.
          const outcome = unfinished && opening && outcomeOf(unfinished, opening);
          if (unfinished && outcome) {
            note(runId, { saga: unfinished, generation, outcome });
            unfinished = undefined;
          }
          if (operation && !started && operation.saga !== unfinished) note(runId, operation);
          started = operation !== undefined;
          return next(input);
        },
      },
    ],
  };
}
