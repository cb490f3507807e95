// Runs inside workflows. Only they know where an operation begins and ends, and they say so in their memo.
import { proxySinks, type Sinks, type WorkflowInterceptors, workflowInfo } from '@temporalio/workflow';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import { outcomeOf, type RunMemo } from '../../src/api/temporal/run-memo.js';
import type { OperationMemo } from '../../src/api/temporal/standing.js';
import type { Carried } from '../../workflows/control-plane/run.js';

export interface OperationSinks extends Sinks {
  operations: { note(ref: EntityRef, operation: Omit<OperationMemo, 'startedAt'>): void };
}

/** Tells the worker of each change to that memo. A sink leaves nothing in the history. */
export function interceptors(): WorkflowInterceptors {
  const { operations } = proxySinks<OperationSinks>();
  const present = (): OperationMemo | undefined => workflowInfo().memo?.operation as OperationMemo | undefined;
  let ref: EntityRef | undefined;
  let unfinished: Carried['unfinished'];
  let generation = 0;
  let noted: OperationMemo | undefined;
  return {
    inbound: [
      {
        execute(input, next) {
          ref = input.args[0] as EntityRef | undefined;
          ({ unfinished, generation = 0 } = (input.args[1] as Carried | undefined) ?? {});
          return next(input);
        },
      },
    ],
    internals: [
      {
        concludeActivation(input, next) {
          // The run before may have grown too long just as its operation ended.
          const { opening } = (workflowInfo().memo ?? {}) as RunMemo;
          const outcome = unfinished && opening && outcomeOf(unfinished, opening);
          if (ref && unfinished && outcome) {
            if (!workflowInfo().unsafe.isReplaying) operations.note(ref, { saga: unfinished, generation, outcome });
            unfinished = undefined;
          }
          const operation = present();
          const event = operation?.startedAt !== noted?.startedAt || operation?.outcome !== noted?.outcome;
          const alreadyReported = operation?.saga === unfinished && !operation?.outcome;
          if (ref && operation && event && !alreadyReported && !workflowInfo().unsafe.isReplaying)
            operations.note(ref, operation);
          noted = operation;
          return next(input);
        },
      },
    ],
  };
}
