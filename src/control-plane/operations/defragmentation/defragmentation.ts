import { Annotation } from '../../../api/names.js';
import type { LongTask } from '../../../api/records.js';
import { INTENT_LIFE_MS } from '../../../api/temporal/decision.js';
import { moveLeaderFrom } from '../../housekeeping/leader.js';
import { needsRemediation } from '../../model/health.js';
import type { ControlPlaneState, Housekeeping, Replica } from '../../model/model.js';
import type { Operation } from '../../model/operation.js';
import { endTask, liveTask, startTask, taskOf } from '../../model/task.js';
import { type Defragmented, openRequest, requestOf } from './request.js';
import { hasNoSpace, obstacle, refusal } from './safety.js';

/** Repairs wait this long at most for a member that does not come back. */
const TIMEOUT_MS = 10 * 60_000;
const MAX_REST_MS = 60_000;
const MAX_FAILURES = 3;

export const defragmentation: Operation = {
  name: 'defragmentation',
  status({ plane }) {
    const request = requestOf(plane);
    if (!request) return 'abandoned';
    return request.outcome === 'refused' ? 'failed' : (request.outcome ?? 'open');
  },
  cause: () => 'it was asked for',
  progress(s) {
    const members = s.replicas.filter(({ member }) => member).length;
    if (members === 0) return `Member ${(openRequest(s)?.members.length ?? 0) + 1}`;
    return `Member ${Math.min(members, members - pending(s).length + 1)} of ${members}`;
  },
  next(s) {
    const [replica] = pending(s);
    if (!replica || taskOf(s) || refusal(s) || obstacle(s)) return undefined;
    const { name: machine, member } = replica;
    const request = openRequest(s)?.request;
    const summary = `Defragment the etcd member of ${machine}.`;
    return startTask(s, {
      saga: 'defragmentation',
      request,
      summary,
      machine,
      memberId: member?.id,
      timeoutMs: TIMEOUT_MS,
    });
  },
  housekeeping(s, next, saga) {
    const [task, request] = [taskOf(s), openRequest(s)];
    if (task) return task.saga === 'defragmentation' && hasEnded(s, task) ? [afterTask(s, task)] : [];
    if (!request) return [];
    if (saga === 'defragmentation' && next.action === 'startTask') return moveLeaderFrom(s, next.memberId);
    const refused = refusal(s);
    if (refused) return [record(s, 'Refuse the defragmentation', { ...request, outcome: 'refused', message: refused })];
    const members = s.etcd?.known ? s.etcd.value.members.map(({ id }) => id) : [];
    const done = members.length > 0 && members.every((id) => request.members.includes(id));
    const present = request.members.filter((id) => members.includes(id));
    return done ? [record(s, 'End the defragmentation', { ...request, members: present, outcome: 'done' })] : [];
  },
  advice(s) {
    const { outcome, message } = requestOf(s.plane) ?? {};
    if (outcome === 'failed') return [`${message}. Ask again, or remove the annotation ${Annotation.defragment}.`];
    const why = openRequest(s) && !taskOf(s) && !refusal(s) ? obstacle(s) : undefined;
    return [why && `The defragmentation waits: ${why}.`];
  },
  recheckAt: (s) => [earliestEnd(taskOf(s))],
};

/** Followers first, so that leadership moves only once. */
function pending(s: ControlPlaneState): Replica[] {
  const request = openRequest(s);
  if (!request || !s.etcd?.known) return [];
  const { leaderId } = s.etcd.value;
  return s.replicas
    .filter(({ member }) => member && !request.members.includes(member.id))
    .sort((a, b) => Number(a.member?.id === leaderId) - Number(b.member?.id === leaderId));
}

/**
 * Without a result, the call may still be on its way. After one, the member rests for as long as it was busy, so that
 * load balancers take its API server back before the next one stalls.
 */
function earliestEnd(task: LongTask | undefined): number {
  const [at, doneAt] = [Date.parse(task?.at ?? ''), Date.parse(task?.doneAt ?? '')];
  return doneAt ? doneAt + Math.min(doneAt - at, MAX_REST_MS) : at + INTENT_LIFE_MS;
}

/** The call goes on when its caller has gone, so only the member's answer shows that it is over. */
function hasEnded(s: ControlPlaneState, task: LongTask): boolean {
  if (!liveTask(s)) return true;
  if (task.phase === 'claimed' || !s.etcd?.known || s.now < earliestEnd(task)) return false;
  if (s.etcd.value.members.some(({ id, health }) => id === task.memberId && health !== 'healthy')) return false;
  // A health check may have failed its Machine meanwhile, and takes a moment to see that it is back.
  return hasNoSpace(s) || !s.active.some((replica) => replica.name === task.machine && needsRemediation(replica));
}

function afterTask(s: ControlPlaneState, task: LongTask): Housekeeping {
  const { phase, machine, memberId = '', cause = 'no result came' } = task;
  const request = [openRequest(s)].find((open) => open?.request === task.request);
  if (phase === 'done') {
    const more = request && {
      ...request,
      members: [...request.members, memberId],
      failures: undefined,
      message: undefined,
    };
    return record(s, `The etcd member of ${machine} is defragmented`, more);
  }
  const failures = (request?.failures ?? 0) + 1;
  const message = `Defragmenting the etcd member of ${machine} failed: ${cause}`;
  const outcome = failures < MAX_FAILURES ? undefined : 'failed';
  return record(s, message, request && { ...request, failures, outcome, message });
}

function record(s: ControlPlaneState, summary: string, state: Defragmented | undefined): Housekeeping {
  return endTask(s, summary, state ? { [Annotation.defragmented]: JSON.stringify(state) } : {});
}
