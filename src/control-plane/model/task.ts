// A long task outlasts an intent. A step claims it in an annotation, a child workflow runs it, and its operation ends it.

import { Annotation } from '../../api/names.js';
import { LongTask, recordOf } from '../../api/records.js';
import type { Saga } from '../../api/temporal/standing.js';
import { isFuture } from '../../objects/clock.js';
import { timestamp } from '../../objects/conditions.js';
import { type Next, wait } from '../../objects/step.js';
import { annotate } from '../../objects/write.js';
import type { ControlPlaneState, Housekeeping } from './model.js';

/** How long a task holds things up while no worker takes up its claim, and again once it is done. */
const GRACE_MS = 2 * 60_000;

type Seen = Pick<ControlPlaneState, 'plane' | 'now'>;

export function taskOf({ plane }: Seen): LongTask | undefined {
  return recordOf(plane, Annotation.task, LongTask);
}

function expiryOf({ at, doneAt, phase, timeoutMs }: LongTask): number {
  return Date.parse(doneAt ?? at) + (phase === 'claimed' || doneAt ? GRACE_MS : timeoutMs);
}

/** What to put in place of a record from a clock that is ahead. It may have begun just now. */
export function restampedTask(s: Seen): string | undefined {
  const [task, now] = [taskOf(s), timestamp(s.now)];
  if (!task || !isFuture(Date.parse(task.doneAt ?? task.at), s.now)) return undefined;
  return JSON.stringify({ ...task, at: now, doneAt: task.doneAt && now });
}

export function liveTask(s: Seen): LongTask | undefined {
  const task = taskOf(s);
  return task && s.now < expiryOf(task) ? task : undefined;
}

export function startTask(
  { now }: Seen,
  wanted: Pick<LongTask, 'request' | 'summary' | 'machine' | 'memberId' | 'timeoutMs'> & { saga: Saga },
): Next {
  const { machine, memberId, summary } = wanted;
  const task: LongTask = { id: String(now), ...wanted, phase: 'claimed', at: timestamp(now) };
  return {
    action: 'startTask',
    machine,
    memberId,
    reason: summary,
    annotations: { [Annotation.task]: JSON.stringify(task) },
  };
}

/** Housekeeping goes on beside a task, and nothing else. */
export function awaitTask(s: Seen): Next | undefined {
  const task = liveTask(s);
  if (!task) return undefined;
  const until = expiryOf(task);
  const reason = `${task.summary} No Machine comes or goes until that has ended.`;
  return wait('Task', reason, { until, poll: true });
}

/** Its operation's own record changes in the same write. */
export function endTask({ plane }: Seen, summary: string, annotations: Record<string, string | null>): Housekeeping {
  const effects = [annotate(plane, { [Annotation.task]: null, ...annotations })];
  return { name: 'endTask', summary, prerequisite: false, effects };
}
