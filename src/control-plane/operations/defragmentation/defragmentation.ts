import { Annotation } from '../../../api/names.js';
import type { Task } from '../../../api/records.js';
import { INTENT_LIFE_MS } from '../../../api/temporal/decision.js';
import { moveLeaderFrom } from '../../housekeeping/leader.js';
import type { ControlPlaneState, Housekeeping, Replica } from '../../model/model.js';
import type { Operation } from '../../model/operation.js';
import { endTask, liveTask, startTask, taskOf } from '../../model/task.js';
import { type Defragmented, openRequest } from './request.js';
import { obstacle, refusal } from './safety.js';

/** etcd's largest advised database, of 8 GB, takes a few minutes on a slow disk. */
const TIMEOUT_MS = 10 * 60_000;
const MAX_FAILURES = 3;

export const defragmentation: Operation = {
  name: 'defragmentation',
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
    const summary = `Defragment the etcd member of ${machine}.`;
    return startTask(s, { saga: 'defragmentation', summary, machine, memberId: member?.id, timeoutMs: TIMEOUT_MS });
  },
  housekeeping(s, next, saga) {
    const [task, request] = [taskOf(s), openRequest(s)];
    if (task) return task.saga === 'defragmentation' && hasEnded(s, task) ? [afterTask(s, task)] : [];
    if (!request) return [];
    if (saga === 'defragmentation') return moveLeaderFrom(s, next.memberId);
    const refused = refusal(s);
    if (refused) return [record(s, 'Refuse the defragmentation', { ...request, outcome: 'refused', message: refused })];
    const done = s.etcd?.known && s.etcd.value.members.every(({ id }) => request.members.includes(id));
    return done ? [record(s, 'End the defragmentation', { ...request, outcome: 'done' })] : [];
  },
  advice(s) {
    const why = openRequest(s) && !taskOf(s) && !refusal(s) ? obstacle(s) : undefined;
    return [why && `The defragmentation waits: ${why}.`];
  },
  recheckAt: (s) => [Date.parse(taskOf(s)?.at ?? '') + INTENT_LIFE_MS],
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

/** The call goes on when its caller has gone. It is over once the member serves reads, if it can no longer be on its way. */
function hasEnded(s: ControlPlaneState, { phase, at, memberId }: Task): boolean {
  if (phase === 'done' || !liveTask(s)) return true;
  if (phase === 'claimed' || !s.etcd?.known || s.now < Date.parse(at) + INTENT_LIFE_MS) return false;
  return s.etcd.value.members.every(({ id, health }) => id !== memberId || health === 'healthy');
}

function afterTask(
  s: ControlPlaneState,
  { phase, machine, memberId = '', cause = 'no result came' }: Task,
): Housekeeping {
  const request = openRequest(s);
  if (phase === 'done') {
    const members = request && { request: request.request, members: [...request.members, memberId] };
    return record(s, `The etcd member of ${machine} is defragmented`, members);
  }
  const failures = (request?.failures ?? 0) + 1;
  const message = `Defragmenting the etcd member of ${machine} failed: ${cause}`;
  const outcome = failures < MAX_FAILURES ? undefined : 'failed';
  return record(s, message, request && { ...request, failures, outcome, message });
}

function record(s: ControlPlaneState, summary: string, state: Defragmented | undefined): Housekeeping {
  return endTask(s, summary, state ? { [Annotation.defragmented]: JSON.stringify(state) } : {});
}
