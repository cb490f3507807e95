import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import { getExternalWorkflowHandle, scheduleActivity, setCurrentDetails, startChild } from '@temporalio/workflow';
import type { StepResult } from '../../src/api/temporal/decision.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import { markdown } from '../../src/api/text.js';
import type { Engine, TaskRun } from '../engine/engine.js';
import { brief } from '../engine/temporal.js';

/** One long task. Its claim and its result are on the control plane, so losing this workflow only costs time. */
export async function controlPlaneTask(ref: EntityRef, { id, summary, policy }: TaskRun): Promise<StepResult> {
  setCurrentDetails(markdown(summary));
  return scheduleActivity('runTask', [ref, id], { ...policy, summary: brief(summary) });
}

export function childTasks(ref: EntityRef): Pick<Engine<unknown>, 'startTask' | 'cancelTask'> {
  const idOf = (id: string): string => `controlPlaneTask/${ref.uid}/${id}`;
  return {
    async startTask(task) {
      await startChild(controlPlaneTask, {
        workflowId: idOf(task.id),
        args: [ref, task],
        staticSummary: brief(task.summary),
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
        // The parent continues as new whenever its history is long.
        parentClosePolicy: 'ABANDON',
      }).catch((error: unknown) => {
        if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      });
    },
    // It may have ended by itself.
    cancelTask: (id) =>
      getExternalWorkflowHandle(idOf(id))
        .cancel()
        .catch(() => {}),
  };
}
