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
import { OperationTimer, type Span } from './operation-timer.js';

export type OperationNote = Omit<OperationMemo, 'startedAt'>;

export interface OperationSinks extends Sinks {
  operations: {
    note(ref: EntityRef, runId: string | undefined, operation: OperationNote): void;
    time(ref: EntityRef, span: Span): void;
  };
}

/**
 * The header in which a run leaves the end of its operation for the next run to report. A wake-up that arrives during a
 * run's last task makes Temporal repeat that task, and with it any call of a sink.
 */
const ENDED = 'quorate-operation-ended';
/** The header with the start of the operation, and for the same reason with its end. */
const SPAN = 'quorate-operation-span';

/** Tells the worker when an operation starts and ends. A sink leaves nothing in the history, and is not replayed. */
export function interceptors(): WorkflowInterceptors {
  const { operations } = proxySinks<OperationSinks>();
  const memo = (): RunMemo => workflowInfo().memo ?? {};
  let ref: EntityRef | undefined;
  let unfinished: Carried['unfinished'];
  let generation = 0;
  let started = false;
  let timer = new OperationTimer(undefined);

  function note(runId: string | undefined, operation: OperationNote): void {
    if (ref && !workflowInfo().unsafe.isReplaying) operations.note(ref, runId, operation);
  }

  function time(span: Span | undefined): void {
    if (ref && span?.end && !workflowInfo().unsafe.isReplaying) operations.time(ref, span);
  }

  return {
    inbound: [
      {
        execute(input, next) {
          ref = input.args[0] as EntityRef | undefined;
          ({ unfinished, generation = 0 } = (input.args[1] as Carried | undefined) ?? {});
          const ended = input.headers[ENDED];
          if (ended) note(workflowInfo().continuedFromExecutionRunId, defaultPayloadConverter.fromPayload(ended));
          const header = input.headers[SPAN];
          const span = header ? defaultPayloadConverter.fromPayload<Span>(header) : unfinished && { saga: unfinished };
          time(span);
          timer = new OperationTimer(span?.end ? undefined : span);
          return next(input);
        },
      },
    ],
    outbound: [
      {
        continueAsNew(input, next) {
          const [{ operation }, span] = [memo(), timer.handedOn(memo(), Date.now())];
          const headers = { ...input.headers };
          if (operation?.outcome) headers[ENDED] = defaultPayloadConverter.toPayload(operation);
          if (span) headers[SPAN] = defaultPayloadConverter.toPayload(span);
          return next({ ...input, headers });
        },
      },
    ],
    internals: [
      {
        concludeActivation(input, next) {
          const { opening, endings, operation } = memo();
          const { runId } = workflowInfo();
          // The run before may have grown too long just as its operation ended.
          const outcome = unfinished && opening && outcomeOf(unfinished, opening, endings);
          if (unfinished && outcome) {
            note(runId, { saga: unfinished, generation, outcome });
            unfinished = undefined;
          }
          if (operation && !started && operation.saga !== unfinished) note(runId, operation);
          started = operation !== undefined;
          time(timer.endedBefore(memo(), Date.now()));
          return next(input);
        },
      },
    ],
  };
}
