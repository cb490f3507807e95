import type { ControlPlane } from '../api/control-plane.js';
import { isDeleting } from '../api/objects.js';
import type { Progress } from '../api/records.js';
import type { RolloutPolicy } from '../api/rollout-policy.js';
import { digest } from '../objects/compare.js';
import { conditionOf, isFalse, isTrue } from '../objects/conditions.js';
import { hasHold } from '../objects/hold.js';
import { isOverridden } from './override.js';
import { deadlineOf, keyOf, matches, type Subject, waveOf } from './rules.js';
import { isApproved, needsApproval, progressOf } from './turn.js';

/** A control plane as its policy sees it. */
export interface PolicyMember extends Subject<ControlPlane> {
  key: string;
  wave: number;
  progress?: Progress;
  /** It has a change, or may have, that its record does not show. */
  unseen: boolean;
  /** It could not use a turn. */
  stopped: boolean;
  /** With or without a rollout. */
  held: boolean;
  /** It needs no turn. */
  overridden: boolean;
  deadline: number;
  approved: boolean;
}

export function membersOf(policy: RolloutPolicy, subjects: Subject<ControlPlane>[]): PolicyMember[] {
  return subjects
    .filter((subject) => matches(policy.spec, subject) && !isDeleting(subject.plane))
    .map((subject) => {
      const { plane, cluster } = subject;
      const [record, wave] = [progressOf(plane), waveOf(policy, subject)];
      const observed = plane.status?.observedGeneration === plane.metadata.generation;
      // Another controller has finished what was handed back to it. After a restore, the Machines may only be late.
      const finished = isFalse(plane, 'RollingOut') && plane.status?.replicas === (plane.spec.replicas ?? 1);
      const progress = record?.left && !record.addOn && observed && finished ? undefined : record;
      return {
        key: keyOf(plane),
        plane,
        cluster,
        wave: wave.index,
        progress,
        unseen: !observed || (!progress && isTrue(plane, 'RollingOut')),
        stopped: progress?.phase === 'stopped' || conditionOf(plane, 'Waiting')?.reason === 'Paused',
        held: hasHold(plane),
        overridden: isOverridden({ plane, policies: [policy] }),
        deadline: progress ? deadlineOf(policy, subject, progress) : Infinity,
        approved: !progress || !needsApproval(wave, progress) || isApproved(policy, wave.name, progress),
      };
    });
}

/** It has no change left to roll out or to soak. */
export function isDone({ unseen, progress }: PolicyMember): boolean {
  return !unseen && (!progress || Boolean(progress.renewal));
}

/** A paused one cannot write its record. If it has begun, it may have a Machine in progress. */
export function phaseOf({ progress, stopped }: PolicyMember): Progress['phase'] | undefined {
  return progress?.left && stopped && !(progress.begun && progress.phase === 'rolling') ? 'stopped' : progress?.phase;
}

/** A paused one may never get to observe its change, and must not keep the others from their approval. */
export function awaitsApproval({ approved, overridden, unseen, stopped }: PolicyMember): boolean {
  return !approved && !overridden && !(unseen && stopped);
}

/** A short name for the rollouts among these that wait for approval. */
export function changeOf(members: PolicyMember[]): string | undefined {
  const tickets = members.filter(awaitsApproval).flatMap(({ progress }) => progress?.ticket ?? []);
  return tickets.length > 0 ? digest(tickets.sort().join()).slice(7, 15) : undefined;
}
