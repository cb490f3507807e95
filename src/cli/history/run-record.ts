import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { defaultPayloadConverter, WorkflowNotFoundError } from '@temporalio/common';
import type { History } from '@temporalio/common/proto-utils';
import type { Decision } from '../../api/temporal/decision.js';
import { memoAfter, type RunMemo } from '../../api/temporal/run-memo.js';
import type { RunRecord } from './operations.js';

export async function recordOf(client: Client, run: WorkflowExecutionInfo): Promise<RunRecord> {
  const { workflowId, runId, status, closeTime } = run;
  const memo: RunMemo = run.memo ?? {};
  const readMemo = (): Promise<RunMemo> =>
    client.workflow
      .getHandle(workflowId, runId)
      .fetchHistory()
      // Retention may have taken it since it was listed.
      .then(memoIn, (error: unknown) => (error instanceof WorkflowNotFoundError ? {} : Promise.reject(error)));
  return {
    ...(memo.opening ? memo : await readMemo()),
    runId,
    status: status.name,
    closedAt: closeTime?.toISOString(),
  };
}

/** The memo that a run from before there were memos would have, from the decisions in its history. */
export function memoIn({ events }: History): RunMemo {
  const observationIds = new Set<string>();
  let memo: RunMemo = {};
  for (const event of events ?? []) {
    if (event.activityTaskScheduledEventAttributes?.activityType?.name === 'observe')
      observationIds.add(String(event.eventId));
    const completed = event.activityTaskCompletedEventAttributes;
    const [payload] = completed?.result?.payloads ?? [];
    if (!payload || !observationIds.has(String(completed?.scheduledEventId))) continue;
    const decision = defaultPayloadConverter.fromPayload<Decision | null>(payload);
    if (!decision) continue;
    const { saga, next, generation, display } = decision;
    // These decisions show a pause only in their text, which is stored and so cannot change.
    const due = saga ?? (next.action === 'wait' && /\bpaused?\b|is under way/i.test(next.reason) ? 'paused' : 'idle');
    const at = new Date(Number(event.eventTime?.seconds) * 1_000).toISOString();
    memo = memoAfter(memo, { due, cause: display?.standing.cause, generation, at });
  }
  return memo;
}
