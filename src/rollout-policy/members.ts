import type { ControlPlane } from '../api/control-plane.js';
import { Annotation, Prefix } from '../api/names.js';
import { annotationOf, hasAnnotation, isDeleting, selects } from '../api/objects.js';
import type { Progress } from '../api/records.js';
import type { RolloutPolicy } from '../api/rollout-policy.js';
import type { Approval, ApprovalRequest } from '../api/temporal/pacing-messages.js';
import { digest } from '../objects/compare.js';
import { conditionOf, isFalse, isTrue } from '../objects/conditions.js';
import { deadlineOf, keyOf, waveOf, wavesOf } from './rules.js';
import { progressOf } from './turn.js';

/** A control plane as its policy sees it. */
export interface PolicyMember {
  key: string;
  plane: ControlPlane;
  wave: number;
  progress?: Progress;
  /** It has a change, or may have, that its record does not show. */
  unseen: boolean;
  /** It could not use a turn. */
  stopped: boolean;
  /** With or without a rollout. */
  held: boolean;
  deadline: number;
  approved: boolean;
}

export function membersOf(policy: RolloutPolicy, planes: ControlPlane[]): PolicyMember[] {
  const approvals = wavesOf(policy).map(
    ({ name }) => new Set(annotationOf(policy, Prefix.approved + name)?.split(',')),
  );
  return planes
    .filter((plane) => selects(policy.spec.selector, plane) && !isDeleting(plane))
    .map((plane) => {
      const [record, wave] = [progressOf(plane), waveOf(policy, plane)];
      const observed = plane.status?.observedGeneration === plane.metadata.generation;
      // Another controller has finished what was handed back to it. After a restore, the Machines may only be late.
      const finished = isFalse(plane, 'RollingOut') && plane.status?.replicas === (plane.spec.replicas ?? 1);
      const progress = record?.left && !record.addOn && observed && finished ? undefined : record;
      return {
        key: keyOf(plane),
        plane,
        wave: wave.index,
        progress,
        unseen: !observed || (!progress && isTrue(plane, 'RollingOut')),
        stopped: progress?.phase === 'stopped' || conditionOf(plane, 'Waiting')?.reason === 'Paused',
        held: hasAnnotation(plane, Annotation.hold),
        deadline: progress ? deadlineOf(policy, plane, progress) : Infinity,
        approved:
          !wave.approval || !progress?.left || Boolean(progress.renewal || approvals[wave.index]?.has(progress.ticket)),
      };
    });
}

/** A paused one may never get to observe its change, and must not keep the others from their approval. */
function awaitsApproval({ approved, unseen, stopped }: PolicyMember): boolean {
  return !approved && !(unseen && stopped);
}

/** A short name for the rollouts among these that wait for approval. */
export function changeOf(members: PolicyMember[]): string | undefined {
  const tickets = members.filter(awaitsApproval).flatMap(({ progress }) => progress?.ticket ?? []);
  return tickets.length > 0 ? digest(tickets.sort().join()).slice(7, 15) : undefined;
}

/** An approval lists tickets, and any later change to a control plane gets a new one. */
export function approvalOf(
  policy: RolloutPolicy,
  planes: ControlPlane[],
  asked: ApprovalRequest,
): { refusal: string } | { approval: Approval; annotations: Record<string, string> } {
  const { wave } = asked;
  const names = wavesOf(policy).map(({ name }) => name);
  if (!names.includes(wave)) return { refusal: `it has no wave ${JSON.stringify(wave)}, only ${names.join(', ')}` };
  const members = membersOf(policy, planes).filter((member) => names[member.wave] === wave);
  const change = changeOf(members);
  if (!change) return { refusal: `no rollout in wave ${wave} waits for approval` };
  const waiting = members.filter(awaitsApproval);
  const stale = waiting.find(({ unseen }) => unseen);
  if (stale) return { refusal: `the latest change to ${stale.key} has not been observed yet` };
  if (asked.change !== undefined && asked.change !== change)
    return { refusal: `wave ${wave} now waits with change ${change}, not ${JSON.stringify(asked.change)}` };
  const controlPlanes = waiting.map(({ key, plane }) => ({ controlPlane: key, version: plane.spec.version }));
  const tickets = [...members.filter(({ approved }) => approved), ...waiting].flatMap(
    ({ progress }) => progress?.ticket ?? [],
  );
  return { approval: { wave, change, controlPlanes }, annotations: { [Prefix.approved + wave]: tickets.join() } };
}
