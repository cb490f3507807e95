import { Annotation } from '../../../api/names.js';
import type { LongTask } from '../../../api/records.js';
import { isSnapshotRunning } from '../../model/backup.js';
import type { ControlPlaneState, Housekeeping, Replica } from '../../model/model.js';
import type { Operation } from '../../model/operation.js';
import { endTask, taskOf } from '../../model/task.js';
import { afterUnasked, dueUnasked, spaceWarnings, unaskedDeadlines, unaskedEnding } from './automatic.js';
import { beforeTask, defragmentOne, earliestEnd, hasEnded, resultSentence } from './member-task.js';
import { type Defragmented, openRequest, requestOf } from './request.js';
import { obstacle, refusal } from './safety.js';

const MAX_FAILURES = 3;
/** The end of a backup's snapshot wakes nobody. */
const SNAPSHOT_POLL_MS = 5_000;

export const defragmentation: Operation = {
  name: 'defragmentation',
  status(s) {
    if (openRequest(s)) return 'open';
    const outcome = requestOf(s.plane)?.outcome ?? 'abandoned';
    return unaskedEnding(s) ?? (outcome === 'refused' ? 'failed' : outcome);
  },
  cause: (s) => (isAsked(s) ? 'it was asked for' : "much of etcd's database is unused"),
  progress(s) {
    if (!isAsked(s)) return undefined;
    const members = s.replicas.filter(({ member }) => member).length;
    if (members === 0) return `Member ${(openRequest(s)?.members.length ?? 0) + 1}`;
    return `Member ${Math.min(members, members - pending(s).length + 1)} of ${members}`;
  },
  next(s) {
    if (refusal(s)) return undefined;
    const request = openRequest(s)?.request;
    return defragmentOne(s, request === undefined ? dueUnasked(s) : pending(s), { saga: 'defragmentation', request });
  },
  housekeeping(s, next, saga) {
    const [task, request] = [taskOf(s), openRequest(s)];
    if (task) return task.saga === 'defragmentation' && hasEnded(s, task) ? [afterTask(s, task)] : [];
    if (saga === 'defragmentation' && next.action === 'startTask') return beforeTask(s, next);
    if (!request) return [];
    const members = s.etcd?.known ? s.etcd.value.members.map(({ id }) => id) : [];
    const done = members.length > 0 && members.every((id) => request.members.includes(id));
    const present = request.members.filter((id) => members.includes(id));
    if (done) return [record(s, 'End the defragmentation', { ...request, members: present, outcome: 'done' })];
    const message = refusal(s);
    return message ? [record(s, 'Refuse the defragmentation', { ...request, outcome: 'refused', message })] : [];
  },
  advice: (s) => [requestAdvice(s), ...spaceWarnings(s)],
  recheckAt: (s) => [
    earliestEnd(taskOf(s)),
    isSnapshotRunning(s) ? s.now + SNAPSHOT_POLL_MS : undefined,
    ...unaskedDeadlines(s),
  ],
};

/** A member that has begun finishes after its request was withdrawn. */
function isAsked(s: ControlPlaneState): boolean {
  return (taskOf(s) ?? openRequest(s))?.request !== undefined;
}

function pending(s: ControlPlaneState): Replica[] {
  const request = openRequest(s);
  return request ? s.replicas.filter(({ member }) => member && !request.members.includes(member.id)) : [];
}

function requestAdvice(s: ControlPlaneState): string | undefined {
  const { outcome, message } = requestOf(s.plane) ?? {};
  if (outcome === 'failed') return `${message}. Ask again, or remove the annotation ${Annotation.defragment}.`;
  const why = openRequest(s) && !taskOf(s) && !refusal(s) ? obstacle(s) : undefined;
  return why && `The defragmentation waits: ${why}.`;
}

function afterTask(s: ControlPlaneState, task: LongTask): Housekeeping {
  if (task.request === undefined) return afterUnasked(s, task);
  const request = [openRequest(s)].find((open) => open?.request === task.request);
  const message = resultSentence(task);
  if (task.phase === 'done') {
    const members = [...(request?.members ?? []), task.memberId ?? ''];
    return record(s, message, request && { ...request, members, failures: undefined, message: undefined });
  }
  const failures = (request?.failures ?? 0) + 1;
  const outcome = failures < MAX_FAILURES ? undefined : 'failed';
  return record(s, message, request && { ...request, failures, outcome, message });
}

function record(s: ControlPlaneState, summary: string, state: Defragmented | undefined): Housekeeping {
  return endTask(s, summary, state ? { [Annotation.defragmented]: JSON.stringify(state) } : {});
}
