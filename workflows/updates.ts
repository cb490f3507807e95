import { ApplicationFailure, defineUpdate, setHandler } from '@temporalio/workflow';
import type { EntityRef } from '../src/api/temporal/messages.js';
import {
  type Approval,
  type ApprovalRequest,
  holdReasonFault,
  type PacingActivities,
  Update,
} from '../src/api/temporal/pacing-messages.js';
import type { Engine, Outcome } from './engine/engine.js';

// An update only writes to Kubernetes. The workflow then hears of it as of any other change.

export function acceptHolds(engine: Engine<PacingActivities>, ref: EntityRef): void {
  setHandler(
    defineUpdate<void, [string]>(Update.hold),
    (reason) => answer(engine.run('holdRollout', 'Hold the rollout', ref, reason)),
    {
      description: 'Stops a rollout after the current Machine. The input is the reason, as a JSON string.',
      validator: (reason) => refuse(holdReasonFault(reason)),
    },
  );
  setHandler(
    defineUpdate<void, []>(Update.resume),
    () => answer(engine.run('resumeRollout', 'Resume the rollout', ref)),
    {
      description: 'Removes a hold',
    },
  );
}

export function acceptApprovals(engine: Engine<PacingActivities>, ref: EntityRef): void {
  setHandler(
    defineUpdate<Approval, [ApprovalRequest]>(Update.approve),
    ({ wave, change }) => answer(engine.run('approveWave', `Approve wave ${wave}`, ref, { wave, change })),
    {
      description: 'Approves the rollouts that wait in a wave. The input is in the current details.',
      validator(request) {
        const whole = [request?.wave, request?.change].every((part) => typeof part === 'string');
        refuse(whole ? undefined : 'give {"wave": NAME, "change": ID}, as in the current details');
      },
    },
  );
}

function refuse(fault: string | undefined): void {
  if (fault) throw ApplicationFailure.nonRetryable(fault);
}

async function answer<T>(running: Promise<Outcome<T>>): Promise<T> {
  const outcome = await running;
  if (!outcome.ok) throw ApplicationFailure.nonRetryable(outcome.cause);
  return outcome.value;
}
