// The long task in which one member is defragmented, whatever calls for it.

import type { LongTask } from '../../../api/records.js';
import { INTENT_LIFE_MS } from '../../../api/temporal/decision.js';
import type { Saga } from '../../../api/temporal/standing.js';
import type { Next } from '../../../objects/step.js';
import { moveLeaderFrom } from '../../housekeeping/leader.js';
import { needsRemediation } from '../../model/health.js';
import type { ControlPlaneState, Housekeeping, Replica } from '../../model/model.js';
import { hasNoSpace, servingVoters } from '../../model/no-space.js';
import { liveTask, startTask, taskOf } from '../../model/task.js';
import { obstacle } from './safety.js';

/** Repairs wait this long at most for a member that does not come back. */
const TIMEOUT_MS = 10 * 60_000;
const MAX_REST_MS = 60_000;

/** Takes the first of these that may be defragmented now. Followers go first, so that leadership moves only once. */
export function defragmentOne(
  s: ControlPlaneState,
  pending: Replica[],
  about: { saga: Saga; request?: string },
): Next | undefined {
  const leads = ({ member }: Replica): number => Number(s.etcd?.known && s.etcd.value.leaderId === member?.id);
  const [replica] = servingVoters(s)
    .filter((voter) => pending.includes(voter))
    .sort((a, b) => leads(a) - leads(b));
  if (!replica || taskOf(s) || obstacle(s)) return undefined;
  const { name: machine, member } = replica;
  const summary = `Defragment the etcd member of ${machine}.`;
  return startTask(s, { ...about, summary, machine, memberId: member?.id, timeoutMs: TIMEOUT_MS });
}

export function beforeTask(s: ControlPlaneState, next: Next): Housekeeping[] {
  return moveLeaderFrom(s, next.memberId);
}

/**
 * Without a result, the call may still be on its way. After one, the member rests for as long as it was busy, so that
 * load balancers take its API server back before the next one stalls.
 */
export function earliestEnd(task: LongTask | undefined): number {
  const [at, doneAt] = [Date.parse(task?.at ?? ''), Date.parse(task?.doneAt ?? '')];
  return doneAt ? doneAt + Math.min(doneAt - at, MAX_REST_MS) : at + INTENT_LIFE_MS;
}

/** The call goes on when its caller has gone, so only the member's answer shows that it is over. */
export function hasEnded(s: ControlPlaneState, task: LongTask): boolean {
  if (!liveTask(s)) return true;
  if (task.phase === 'claimed' || !s.etcd?.known || s.now < earliestEnd(task)) return false;
  if (s.etcd.value.members.some(({ id, health }) => id === task.memberId && health !== 'healthy')) return false;
  // A health check may have failed its Machine meanwhile, and takes a moment to see that it is back.
  return hasNoSpace(s) || !s.active.some((replica) => replica.name === task.machine && needsRemediation(replica));
}

/** How a task that has ended went. */
export function resultSentence({ phase, machine, cause = 'no result came' }: LongTask): string {
  return phase === 'done'
    ? `The etcd member of ${machine} is defragmented`
    : `Defragmenting the etcd member of ${machine} failed: ${cause}`;
}
