// How far the recovery from NOSPACE has come. Its operation takes the steps, and every rule that the alarm stalls tells of it.

import type { Member } from '../../api/etcd.js';
import { Annotation } from '../../api/names.js';
import { recordOf, SpaceRecovery } from '../../api/records.js';
import { listed } from '../../api/text.js';
import { isFuture } from '../../objects/clock.js';
import { timestamp } from '../../objects/conditions.js';
import { canMakeRoom, hasRoom, isFragmented, PERCENT } from './database-size.js';
import type { ControlPlaneState, Replica } from './model.js';
import { hasQuorum, isRunning, labelOf, tally } from './quorum.js';

/** Between two attempts. It doubles with each. */
const PAUSE_MS = { least: 15_000, most: 5 * 60_000 };
/** The same after an attempt that has failed. Before etcd 3.5.17, each try on a full disk crashes the member. */
const AFTER_FAILURE_MS = { least: 60_000, most: 6 * 60 * 60_000 };
/** An alarm that comes back after this long is a new incident. */
const FORGET_AFTER_MS = 30 * 60_000;
/** In a row. They end an attempt, and after that one is enough. */
const MAX_FAILURES = 3;
/** An alarm that is back after this many needs a person, although the attempts go on. */
const USUAL_ATTEMPTS = 3;

const RAISE_QUOTA = "raise --quota-backend-bytes in etcd's configuration on each host, and then in the spec";

export type Recovery =
  | { stage: 'compact' | 'disarm'; record: SpaceRecovery }
  | { stage: 'defragment'; record: SpaceRecovery; pending: Replica[] }
  | { stage: 'pause'; retryAt: number; because: 'alarmIsBack' | 'freePages' }
  | { stage: 'blocked'; advice: string; retryAt?: number };

/** Such an etcd takes no writes anyway, so it may be paused. */
export function hasNoSpace({ etcd }: ControlPlaneState): boolean {
  return etcd?.known === true && etcd.value.members.some(({ alarms }) => alarms?.includes('NOSPACE'));
}

/** In etcd 3.4 and 3.5, disarming NOSPACE would let writes through although CORRUPT is still raised. */
export function hasOtherAlarm({ etcd }: ControlPlaneState): boolean {
  return etcd?.known === true && etcd.value.members.some(({ alarms }) => alarms?.some((one) => one !== 'NOSPACE'));
}

export function recoveryRecordOf({ plane }: ControlPlaneState): SpaceRecovery | undefined {
  return recordOf(plane, Annotation.spaceRecovery, SpaceRecovery);
}

/** Those that take a compaction or a defragmentation. A learner refuses both. */
export function servingVoters({ replicas }: ControlPlaneState): Replica[] {
  return replicas.filter(({ node, member }) => node && member?.health === 'healthy' && !member.isLearner);
}

/**
 * A voter that runs, and should answer but does not. It may still be defragmenting, or be full. One without an etcd pod
 * is not waited for, since that pod takes a write, and nor is a dead one. If either is full, it only raises the alarm again.
 * The same goes for an unreachable one whose Machine is being deleted, if etcd can spare it: its drain takes writes.
 */
export function silentVoter({ replicas, etcd }: ControlPlaneState): Replica | undefined {
  return replicas.find(({ node, pods, member, deleting }) => {
    if (!node || !pods.etcd || !member || member.isLearner || member.health === 'healthy') return false;
    if (member.health === 'unhealthy') return member.connected !== false;
    return isRunning(member) && !(deleting && etcd?.known && tally(etcd.value, { without: member }).quorate);
  });
}

/** Undefined unless NOSPACE is the only alarm, and etcd has a quorum. */
export function recoveryOf(s: ControlPlaneState): Recovery | undefined {
  if (!s.etcd?.known || !hasQuorum(s.etcd.value) || !hasNoSpace(s) || hasOtherAlarm(s)) return undefined;
  const { members, revision } = s.etcd.value;
  const answering = members.filter(({ health }) => health === 'healthy');
  if (!revision || servingVoters(s).length === 0 || answering.some(({ dbSize }) => !dbSize))
    return stuck('Its size could not be read. Compact and defragment it with etcdctl, then run etcdctl alarm disarm.');
  const silent = silentVoter(s);
  if (silent)
    return stuck(
      `The etcd member of ${silent.name} runs but does not answer, so no room can be made in it. Repair its kubelet or its etcd, or power its host off. Quorate then goes on.`,
    );

  const record = recoveryRecordOf(s);
  const begin = (attempt: number, failedAttempts?: number): Recovery => ({
    stage: 'compact',
    record: { attempt, failedAttempts, revision, members: [], at: timestamp(s.now) },
  });
  const at = Date.parse(record?.at ?? '');
  if (!record || isFuture(at, s.now) || (record.disarmed && s.now >= at + FORGET_AFTER_MS)) return begin(1);
  const retryAt = at + doubled(PAUSE_MS, record.attempt - 1);
  const again = s.now >= retryAt ? begin(record.attempt + 1) : undefined;
  if (record.disarmed) return again ?? afterDisarming(members, record, retryAt);

  const { failures = 0, failedAttempts = 0 } = record;
  const failed = failures >= (failedAttempts > 0 ? 1 : MAX_FAILURES);
  const pending = servingVoters(s).filter(({ member }) => member && isPending(member, record));
  if (!failed && !record.compacted) return { stage: 'compact', record };
  if (!failed && pending.length > 0) return { stage: 'defragment', record, pending };
  // Before etcd 3.6 a learner does not tell its quota, which is most likely a voter's.
  const quota = answering.find(({ dbSizeQuota }) => dbSizeQuota)?.dbSizeQuota;
  const full = answering.filter(
    (one) => !hasRoom(one.isLearner ? { ...one, dbSizeQuota: one.dbSizeQuota ?? quota } : one),
  );
  if (full.length === 0) return { stage: 'disarm', record };
  if (failed) {
    const restsUntil = at + doubled(AFTER_FAILURE_MS, failedAttempts);
    const advice = `${record.message}. Fix that. Quorate tries again at ${timestamp(restsUntil)}, or once you remove the annotation ${Annotation.spaceRecovery}.`;
    return s.now >= restsUntil ? begin(record.attempt + 1, failedAttempts + 1) : stuck(advice, restsUntil);
  }
  // A voter that was down during the compaction may apply it only after its defragmentation.
  if (servingVoters(s).some(({ member }) => member && full.includes(member) && canMakeRoom(member)))
    return again ?? { stage: 'pause', retryAt, because: 'freePages' };
  // Under the alarm only a deletion raises the revision, and without one another attempt would free nothing.
  const advice = whyFull(full, record);
  return revision === record.revision ? stuck(advice) : (again ?? stuck(advice, retryAt));
}

/** A member that has room must not keep the recovery from the full ones by failing again and again. */
function isPending(member: Member, { members, failedAttempts }: SpaceRecovery): boolean {
  if (members.includes(member.id)) return false;
  return !hasRoom(member) || (isFragmented(member) && !failedAttempts);
}

function doubled({ least, most }: typeof PAUSE_MS, times: number): number {
  return Math.min(most, least * 2 ** times);
}

function stuck(advice: string, retryAt?: number): Recovery {
  return { stage: 'blocked', advice, retryAt };
}

function whyFull(full: Member[], record: SpaceRecovery): string {
  const names = (some: Member[]): string => listed(some.map(labelOf).sort());
  const skipped = full.filter(({ id }) => !record.members.includes(id));
  const large = full.filter((member) => member.dbSizeQuota && !skipped.includes(member));
  if (large.length > 0)
    return `Compacted and defragmented, the database of ${names(large)} still takes ${PERCENT.disarm}% of its quota or more. Delete objects that are not needed, or ${RAISE_QUOTA}. Quorate then goes on.`;
  if (skipped.length > 0)
    return `${names(skipped)} may be full too, and Quorate defragments no learner and no member without a Machine and a Node. If that lasts, run etcdctl defrag on a voter, or etcdctl member remove for a learner. Quorate then goes on.`;
  return `It is compacted and defragmented, but the quota of ${names(full)} could not be read from etcd's metrics. If every member has room, run etcdctl alarm disarm.`;
}

function afterDisarming(members: Member[], { attempt }: SpaceRecovery, retryAt: number): Recovery {
  if (attempt < USUAL_ATTEMPTS) return { stage: 'pause', retryAt, because: 'alarmIsBack' };
  const unread = members.filter((member) => member.health !== 'healthy' && member.alarms?.length && isRunning(member));
  const fix =
    unread.length > 0
      ? `${listed(unread.map(labelOf).sort())} cannot be reached, and may be full: run etcdctl defrag on its host.`
      : `Stop what writes so much, or ${RAISE_QUOTA}.`;
  return stuck(`It comes back each time that Quorate has disarmed it. ${fix} Quorate keeps trying.`, retryAt);
}
