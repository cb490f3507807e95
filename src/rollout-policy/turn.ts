// What a policy's status says of one control plane.

import type { KubeObject } from '../api/meta.js';
import { Annotation, Prefix } from '../api/names.js';
import { annotationOf } from '../api/objects.js';
import { Progress, recordOf } from '../api/records.js';
import type { RolloutPolicy, Wave } from '../api/rollout-policy.js';
import type { Pacing } from '../api/temporal/standing.js';
import { concerns, signatureOf, trailOf } from '../objects/audit.js';
import { memoize, same } from '../objects/compare.js';
import { conditionOf, timestamp } from '../objects/conditions.js';
import { holdsOf } from '../objects/hold.js';
import { heartbeatOf, isSilent } from './heartbeat.js';
import { keyOf, matches, type Subject, waveOf } from './rules.js';
import { scheduleAt } from './windows.js';

export const progressOf = (plane: KubeObject): Progress | undefined => recordOf(plane, Annotation.progress, Progress);

/** A grant counts for nothing if it was given under an earlier spec of the policy, or before a revocation. */
export function isGranted(policy: RolloutPolicy, subject: Subject, progress: Progress): boolean {
  const [{ metadata, status }, wave] = [policy, waveOf(policy, subject)];
  const revoked = needsApproval(wave, progress) && !isApproved(policy, wave.name, progress);
  const current = status?.observedGeneration === metadata.generation;
  return current && !revoked && (status?.grants ?? []).some(({ ticket }) => ticket === progress.ticket);
}

export function needsApproval({ approval }: Wave, progress: Progress): boolean {
  return Boolean(approval && progress.left && !progress.renewal);
}

export function isApproved(policy: RolloutPolicy, wave: string, { ticket }: Progress): boolean {
  return `,${annotationOf(policy, Prefix.approved + wave)},`.includes(`,${ticket},`);
}

interface Place {
  place: number;
  reason: string;
  message: string;
}

const placesIn = memoize((policy: RolloutPolicy): Map<string, Place> => {
  const queue = (policy.status?.queue ?? []).flatMap(({ controlPlanes, reason, message }) =>
    controlPlanes.map((key) => ({ key, reason, message })),
  );
  return new Map(queue.map(({ key, ...why }, index) => [key, { ...why, place: index + 1 }]));
});

export function placeOf(policy: RolloutPolicy, plane: KubeObject): Place | undefined {
  return placesIn(policy).get(keyOf(plane));
}

/** What a change to a policy means for a control plane. A new place in the queue does not count: all would have one. */
export function relevantChangeFor(
  subject: Subject,
  before: RolloutPolicy | undefined,
  after: RolloutPolicy | undefined,
): 'turn' | 'other' | undefined {
  const { plane } = subject;
  const relevantFieldsOf = (policy: RolloutPolicy | undefined): { tickets?: string[]; rest?: unknown[] } => {
    if (!policy || !matches(policy.spec, subject)) return {};
    const { grants = [], observedGeneration } = policy.status ?? {};
    // By name, since the watcher may hear of a grant before it hears of the record with its ticket.
    const own = grants.filter(({ controlPlane }) => controlPlane === keyOf(plane));
    return {
      tickets: own.length ? own.map(({ ticket }) => `${ticket} ${observedGeneration}`) : undefined,
      rest: [policy.metadata.generation, placeOf(policy, plane)?.message, holdsOf(policy), troubleOf(policy, subject)],
    };
  };
  const [old, present] = [relevantFieldsOf(before), relevantFieldsOf(after)];
  if (!same(old.tickets, present.tickets)) return 'turn';
  const revived = after && placeOf(after, plane) && isSilent(before, heartbeatOf(after) ?? 0);
  return same(old, present) && !revived ? undefined : 'other';
}

/** A gate's failure is the whole wave's. */
export function troubleOf(policy: RolloutPolicy, subject: Subject): Pick<Pacing, 'failed' | 'haltsPolicy'> {
  const wave = policy.status?.waves?.[waveOf(policy, subject).index];
  const failed = wave?.failed?.includes(keyOf(subject.plane)) || undefined;
  const tooMany = failed && conditionOf(policy, 'Halted')?.reason === 'TooManyFailures';
  return { failed, haltsPolicy: tooMany || wave?.gate?.state === 'failed' || undefined };
}

function approvalOf(policy: RolloutPolicy, wave: string, plane: KubeObject, progress: Progress): Pacing['approval'] {
  const last = trailOf(policy).findLast(
    (entry) => ['approve', 'revoke'].includes(entry.action) && entry.subject === wave && concerns(entry, plane),
  );
  // An older one was about another rollout.
  const current = last && Date.parse(last.at) >= Date.parse(progress.since) ? last : undefined;
  if (isApproved(policy, wave, progress))
    return { state: 'approved', ...signatureOf(current?.action === 'approve' ? current : undefined) };
  return current?.action === 'revoke' ? { state: 'revoked', ...signatureOf(current) } : { state: 'pending' };
}

/** Undefined unless exactly one policy selects it. */
export function pacingOf(
  [policy, rival]: RolloutPolicy[],
  subject: Subject,
  progress: Progress | undefined,
  now: number,
): Pacing | undefined {
  if (!policy || rival) return undefined;
  const [{ plane }, wave] = [subject, waveOf(policy, subject)];
  const always = { policy: policy.metadata.name, wave: wave.name, ...troubleOf(policy, subject) };
  if (!progress) return always;
  const { closesAt, opensAt } = scheduleAt(policy.spec.windows, now);
  const time = (ms: number | undefined): string | undefined => (ms === undefined ? undefined : timestamp(ms));
  const queued = progress.phase === 'queued' && progress.ticket === progressOf(plane)?.ticket;
  return {
    ...always,
    phase: progress.phase,
    ticket: progress.ticket,
    place: queued ? placeOf(policy, plane)?.place : undefined,
    windowOpenUntil: time(closesAt),
    nextWindow: time(opensAt),
    approval: needsApproval(wave, progress) ? approvalOf(policy, wave.name, plane, progress) : undefined,
  };
}
