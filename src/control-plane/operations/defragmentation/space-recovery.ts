// Makes a full etcd take writes again: compact, defragment each member, disarm. model/no-space.ts says which is due.

import { Annotation } from '../../../api/names.js';
import type { LongTask, SpaceRecovery } from '../../../api/records.js';
import { timestamp } from '../../../objects/conditions.js';
import { annotate } from '../../../objects/write.js';
import { alarm } from '../../model/alarms.js';
import type { ControlPlaneState, Housekeeping } from '../../model/model.js';
import { hasNoSpace, recoveryOf, recoveryRecordOf, servingVoters } from '../../model/no-space.js';
import type { Operation } from '../../model/operation.js';
import { hasQuorum } from '../../model/quorum.js';
import { endTask, liveTask, startTask, taskOf } from '../../model/task.js';
import { beforeTask, defragmentOne, hasEnded, resultSentence } from './member-task.js';
import { obstacle } from './safety.js';

const saga = 'spaceRecovery';
/** A compaction that takes longer goes on, and the next task waits for it again. */
const COMPACTION_MS = 2 * 60_000;

export const spaceRecovery: Operation = {
  name: saga,
  status(s) {
    if (recoveryRecordOf(s)?.disarmed) return 'done';
    const stage = recoveryOf(s)?.stage;
    return stage === 'blocked' ? 'failed' : stage ? 'open' : 'abandoned';
  },
  cause: () => 'etcd has the alarm NOSPACE',
  progress(s) {
    const recovery = recoveryOf(s);
    if (recovery?.stage !== 'defragment') return undefined;
    const members = servingVoters(s).length;
    return `Member ${members - recovery.pending.length + 1} of ${members}`;
  },
  next(s) {
    const recovery = recoveryOf(s);
    if (recovery?.stage === 'defragment') return defragmentOne(s, recovery.pending, { saga });
    if (recovery?.stage === 'disarm') return alarm(s);
    if (recovery?.stage !== 'compact' || taskOf(s)) return undefined;
    const step = startTask(s, { saga, summary: "Compact etcd's history.", timeoutMs: COMPACTION_MS });
    return { ...step, annotations: { ...step.annotations, ...stored(recovery.record) } };
  },
  housekeeping(s, next, running) {
    const [task, record] = [taskOf(s), recoveryRecordOf(s)];
    if (task?.saga === saga) return isOver(s, task) ? [afterTask(s, task, record)] : [];
    if (running === saga && next.action === 'startTask') return beforeTask(s, next);
    // Another task may have paused a member that a working etcd could not spare.
    if (task || !record || record.disarmed) return [];
    const ended = stored({ ...record, at: timestamp(s.now), disarmed: true });
    if (recoveryOf(s)?.stage === 'disarm') {
      // The record sets the pause before the next attempt, so no conflict may lose it.
      const effects = [{ ...annotate(s.plane, ended), unconditional: true }];
      const summary = 'Disarm NOSPACE: every member that answers has room';
      return [{ name: 'disarmNoSpace', summary, prerequisite: true, effects }];
    }
    // Alarms are listed only with a quorum.
    const isGone = s.etcd?.known && hasQuorum(s.etcd.value) && !hasNoSpace(s);
    return isGone ? [endTask(s, 'End the recovery: the alarm NOSPACE has gone', ended)] : [];
  },
  advice(s) {
    const stage = taskOf(s)?.saga === saga ? undefined : recoveryOf(s)?.stage;
    const why = stage === 'defragment' ? obstacle(s) : undefined;
    return [why && `The recovery from NOSPACE waits: ${why}.`];
  },
  recheckAt(s) {
    const recovery = recoveryOf(s);
    return [recovery && 'retryAt' in recovery ? recovery.retryAt : undefined];
  },
};

function stored(record: SpaceRecovery): Record<string, string> {
  return { [Annotation.spaceRecovery]: JSON.stringify(record) };
}

/** A compaction pauses no member, so no answer shows its end. One that has failed rests, or an election would use up its tries. */
function isOver(s: ControlPlaneState, task: LongTask): boolean {
  return task.memberId || task.phase === 'failed' ? hasEnded(s, task) : task.phase === 'done' || !liveTask(s);
}

function afterTask(s: ControlPlaneState, task: LongTask, record: SpaceRecovery | undefined): Housekeeping {
  const { phase, memberId, cause = 'no result came' } = task;
  const ofCompaction = phase === 'done' ? "etcd's history is compacted" : `Compacting etcd's history failed: ${cause}`;
  const message = memberId ? resultSentence(task) : ofCompaction;
  if (!record) return endTask(s, message, {});
  const { failures = 0, message: _, ...rest } = { ...record, at: timestamp(s.now) };
  if (phase !== 'done') return endTask(s, message, stored({ ...rest, failures: failures + 1, message }));
  const more = memberId ? { members: [...record.members, memberId] } : { compacted: true };
  return endTask(s, message, stored({ ...rest, ...more }));
}
