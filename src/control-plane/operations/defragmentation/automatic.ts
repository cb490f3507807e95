// Defragmentation that nobody has asked for. It can always wait, since etcd reuses free pages before its file grows.

import { Annotation } from '../../../api/names.js';
import { AutoDefragmented, type LongTask, recordOf } from '../../../api/records.js';
import type { Ending } from '../../../api/temporal/standing.js';
import { listed } from '../../../api/text.js';
import { isFuture } from '../../../objects/clock.js';
import { timestamp, waitOrBlock } from '../../../objects/conditions.js';
import { holdsOn } from '../../../rollout-policy/override.js';
import { faultOf } from '../../../rollout-policy/rules.js';
import { scheduleAt } from '../../../rollout-policy/windows.js';
import { isFragmented, isNearlyFull, PERCENT } from '../../model/database-size.js';
import type { ControlPlaneState, Housekeeping, Replica } from '../../model/model.js';
import { hasNoSpace } from '../../model/no-space.js';
import { endTask } from '../../model/task.js';
import { resultSentence } from './member-task.js';
import { refusal } from './safety.js';

/** Between two attempts on one member, whatever came of the first. A busy etcd frees half its pages at each compaction. */
const INTERVAL_MS = 6 * 60 * 60_000;
const NEAR_MS = 60 * 60_000;
const MOMENT_MS = 60_000;

type Attempt = AutoDefragmented['members'][string];

function attemptsOf({ plane, now }: ControlPlaneState): Map<string | undefined, Attempt> {
  const attempts = Object.entries(recordOf(plane, Annotation.autoDefragmented, AutoDefragmented)?.members ?? {});
  return new Map(attempts.filter(([, { at }]) => !isFuture(Date.parse(at), now)));
}

/** Those for which it would pay, each with the time from which it may be tried. */
function candidates(s: ControlPlaneState): { replica: Replica; from: number; failure?: string }[] {
  if (refusal(s) || hasNoSpace(s)) return [];
  const attempts = attemptsOf(s);
  const restOf = (attempt?: Attempt): number => (attempt ? Date.parse(attempt.at) + INTERVAL_MS : 0);
  // Before etcd 3.5.17 a full disk crashes the member that defragments, and the other hosts' disks are much alike.
  const afterFailures = [...attempts.values()].filter(({ failure }) => failure).map(restOf);
  return s.replicas.flatMap((replica) => {
    if (!replica.member || !isFragmented(replica.member)) return [];
    const last = attempts.get(replica.member.id);
    return { replica, from: Math.max(restOf(last), ...afterFailures), failure: last?.failure };
  });
}

/** A takeover goes ahead only if the planner would leave the control plane as it is. */
function awaitsTakeover({ plane }: ControlPlaneState): boolean {
  return (waitOrBlock(plane)?.reason ?? 'Handover') === 'Handover';
}

/** Whoever holds rollouts, or keeps them to a window, wants no other pause either. A rollout that is due goes first. */
function isAllowed(s: ControlPlaneState): boolean {
  if (holdsOn(s).length > 0 || s.outdated.length > 0 || awaitsTakeover(s)) return false;
  if (s.policiesUnread || s.policies.length > 1) return false;
  return s.policies.every((policy) => !faultOf(policy) && scheduleAt(policy.spec.windows, s.now).open);
}

export function dueUnasked(s: ControlPlaneState): Replica[] {
  const all = candidates(s);
  const leaderId = s.etcd?.known && s.etcd.value.leaderId;
  // The members' times differ as their last attempts did, and the leader still has to be last.
  const isAnotherNear = all.some(({ from }) => from > s.now && from < s.now + NEAR_MS);
  const due = all.filter(({ replica, from }) => from <= s.now && !(isAnotherNear && replica.member?.id === leaderId));
  return due.length > 0 && isAllowed(s) ? due.map(({ replica }) => replica) : [];
}

export function unaskedDeadlines(s: ControlPlaneState): (number | undefined)[] {
  const times = candidates(s).map(({ from }) => from);
  if (times.length === 0) return [];
  const soon = awaitsTakeover(s) || s.policiesUnread ? s.now + MOMENT_MS : undefined;
  return [...times, soon, scheduleAt(s.policies[0]?.spec.windows, s.now).opensAt];
}

export function afterUnasked(s: ControlPlaneState, task: LongTask): Housekeeping {
  const summary = resultSentence(task);
  const attempts = attemptsOf(s);
  attempts.set(task.memberId, { at: timestamp(s.now), failure: task.phase === 'done' ? undefined : summary });
  const isListed = (id?: string): boolean => !s.etcd?.known || s.etcd.value.members.some((one) => one.id === id);
  const members = Object.fromEntries([...attempts].filter(([id]) => id && isListed(id)));
  return endTask(s, summary, { [Annotation.autoDefragmented]: JSON.stringify({ members }) });
}

/** Undefined unless an attempt has only just ended. */
export function unaskedEnding(s: ControlPlaneState): Ending | undefined {
  const attempts = [...attemptsOf(s).values()];
  if (!attempts.some(({ at }) => s.now < Date.parse(at) + MOMENT_MS)) return undefined;
  return candidates(s).some(({ failure }) => failure) ? 'failed' : 'done';
}

/** No size goes into these, or an idle cluster's status would keep changing. */
export function spaceWarnings(s: ControlPlaneState): (string | undefined)[] {
  const full = hasNoSpace(s) ? [] : s.replicas.filter(({ member }) => member && isNearlyFull(member));
  const warning = `The etcd database of ${listed(full.map(({ name }) => name))} has reached ${PERCENT.nearlyFull}% of its quota, and a full one takes no writes. quorate explain shows how much is in use. Delete objects that are not needed and defragment, or raise --quota-backend-bytes.`;
  return [
    full.length > 0 ? warning : undefined,
    ...candidates(s).map(({ failure }) => failure && `${failure}. Fix that, and run quorate etcd defragment.`),
  ];
}
