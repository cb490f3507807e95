// What people are shown of a policy, from fresh reads of its members.
import type { ControlPlane } from '../api/control-plane.js';
import type { ShownChange } from '../api/records.js';
import type { Counts, PolicyStatus, RolloutPolicy, WaveStatus } from '../api/rollout-policy.js';
import type { Standing } from '../api/temporal/standing.js';
import { conditionOf, timestamp, waitOrBlock } from '../objects/conditions.js';
import { holdKeys, holdsOf } from '../objects/hold.js';
import { planFleet } from './fleet.js';
import { isSilent } from './heartbeat.js';
import { membersOf, type PolicyMember } from './members.js';
import type { Subject } from './rules.js';
import { placeOf } from './turn.js';
import { soakEndOf, stageOf } from './wave-status.js';
import { workerShortfall } from './workers.js';

export interface MemberView {
  controlPlane: string;
  stage: keyof Counts;
  runningVersion?: string;
  version: string;
  place?: number;
  soakEndsAt?: string;
  hold?: string;
  /** What it waits for, unless that is only its place in the queue. */
  message?: string;
}

export interface PolicyView extends NonNullable<PolicyStatus['summary']>, Pick<Standing, 'hold' | 'holds'> {
  kind: string;
  name: string;
  generation: number;
  nextWindow?: string;
  warnings: string[];
  waves: (WaveStatus & { members: MemberView[] })[];
}

export function viewOf(policy: RolloutPolicy, subjects: Subject<ControlPlane>[], now: number): PolicyView {
  const { status } = planFleet(policy, subjects, now);
  const [planned, members] = [{ ...policy, status }, membersOf(policy, subjects)];
  const { name, generation = 0 } = policy.metadata;
  const unattended = policy.status?.observedGeneration !== generation || isSilent(policy, now);
  const warnings = [
    unattended && 'Quorate has not reconciled it lately. If this lasts, check that a Quorate without --namespace runs.',
    conditionOf(planned, 'EmptyWave')?.message,
  ];
  return {
    kind: policy.kind,
    name,
    generation,
    ...status.summary,
    ...holdKeys(holdsOf(policy)),
    nextWindow: status.nextWindow,
    warnings: warnings.filter((warning): warning is string => Boolean(warning)),
    waves: (status.waves ?? []).map((wave, index) => ({
      ...wave,
      members: members.filter((member) => member.wave === index).map((member) => memberView(planned, member, now)),
    })),
  };
}

function memberView(policy: RolloutPolicy, member: PolicyMember, now: number): MemberView {
  const { key, plane } = member;
  const [stage, place, soakEnd] = [stageOf(member, now), placeOf(policy, plane)?.place, soakEndOf(policy, member)];
  return {
    controlPlane: key,
    stage,
    runningVersion: plane.status?.version,
    version: plane.spec.version,
    place,
    soakEndsAt: soakEnd === undefined ? undefined : timestamp(soakEnd),
    hold: holdKeys(holdsOf(plane)).hold,
    message: stage === 'done' || (place && stage === 'waiting') ? undefined : waitOf(member),
  };
}

function waitOf({ plane, cluster, progress, unseen }: PolicyMember): string | undefined {
  const own = waitOrBlock(plane)?.message;
  if (unseen) return own ?? 'Its latest change has not been observed yet.';
  if (progress?.left !== 0) return own;
  const shortfall = progress.workers && workerShortfall(cluster);
  if (shortfall) return `Its soak waits, because ${shortfall}.`;
  return progress.healthySince ? undefined : 'Its soak waits for the control plane to be healthy.';
}

export interface ChangeGroup {
  /** Absent where Quorate has yet to record them. */
  changes?: ShownChange[];
  controlPlanes: string[];
}

/** The largest group first. */
export function byChange(members: PolicyMember[]): ChangeGroup[] {
  const groups = new Map<string, ChangeGroup>();
  for (const { key, progress } of members) {
    const changes = progress?.changes?.toSorted((a, b) => JSON.stringify(a).localeCompare(JSON.stringify(b)));
    const text = JSON.stringify(changes ?? null);
    const group = groups.get(text) ?? { changes, controlPlanes: [] };
    group.controlPlanes.push(key);
    groups.set(text, group);
  }
  return [...groups.values()].sort((a, b) => b.controlPlanes.length - a.controlPlanes.length);
}
