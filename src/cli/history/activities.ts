// The activities in a run's events.
import { defaultPayloadConverter, type Payload } from '@temporalio/common';
import type { History } from '@temporalio/common/proto-utils';
import { causeOf } from '../../api/cause.js';

type Event = NonNullable<History['events']>[number];
type Failure = NonNullable<Event['activityTaskFailedEventAttributes']>['failure'];

export interface Activity {
  name: string;
  /** What the Temporal UI shows, which is cut short and has lost its quotes. */
  summary?: string;
  /** The argument after the reference to the object. */
  input: unknown;
  at: number;
  endedAt?: number;
  attempts: number;
  failed?: boolean;
  failure?: string;
  result?: unknown;
}

/** In the order in which they were scheduled. Temporal records only the last attempt of each, and the failure before it. */
export function activitiesIn({ events }: History): Activity[] {
  const activities = new Map<string, Activity>();
  for (const event of events ?? []) {
    const at = Number(event.eventTime?.seconds) * 1_000 + Math.floor((event.eventTime?.nanos ?? 0) / 1e6);
    const scheduled = event.activityTaskScheduledEventAttributes;
    if (scheduled)
      activities.set(String(event.eventId), {
        name: scheduled.activityType?.name ?? '',
        summary: decoded(event.userMetadata?.summary) as string | undefined,
        input: decoded(scheduled.input?.payloads?.[1]),
        at,
        attempts: 1,
      });
    const started = event.activityTaskStartedEventAttributes;
    const completed = event.activityTaskCompletedEventAttributes;
    const failed = event.activityTaskFailedEventAttributes ?? event.activityTaskTimedOutEventAttributes;
    const activity = activities.get(String((started ?? completed ?? failed)?.scheduledEventId));
    if (!activity) continue;
    if (started) Object.assign(activity, { attempts: started.attempt || 1, failure: messageOf(started.lastFailure) });
    if (completed) Object.assign(activity, { endedAt: at, result: decoded(completed.result?.payloads?.[0]) });
    if (failed) Object.assign(activity, { endedAt: at, failed: true, failure: messageOf(failed.failure) });
  }
  return [...activities.values()];
}

function decoded(payload: Payload | null | undefined): unknown {
  return payload ? defaultPayloadConverter.fromPayload(payload) : undefined;
}

/** When a step's time runs out, the timeout wraps the last attempt's own failure. */
function messageOf(failure: Failure): string | undefined {
  const { message } = (failure?.timeoutFailureInfo && failure.cause) || failure || {};
  return message ? causeOf(message) : undefined;
}
