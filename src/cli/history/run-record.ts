import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import type { History } from '@temporalio/common/proto-utils';
import type { Decision } from '../../api/temporal/decision.js';
import { memoAfter, type RunMemo } from '../../api/temporal/run-memo.js';
import type { RunRecord } from './operations.js';
import { eventsOf } from './temporal.js';

/** A run that ended before `since` is not read for want of a memo. */
export async function recordOf(client: Client, run: WorkflowExecutionInfo, since: number): Promise<RunRecord> {
  const { runId, status, closeTime } = run;
  const memo: RunMemo = run.memo ?? {};
  const isKnown = memo.opening || (closeTime && closeTime.getTime() < since);
  return {
    ...(isKnown ? memo : memoIn(await eventsOf(client, run))),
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
