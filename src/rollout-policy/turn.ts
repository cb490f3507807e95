// What a policy's status says of one control plane.

import type { KubeObject } from '../api/meta.js';
import { Annotation } from '../api/names.js';
import { selects } from '../api/objects.js';
import { Progress, recordOf } from '../api/records.js';
import type { RolloutPolicy } from '../api/rollout-policy.js';
import type { Pacing } from '../api/temporal/standing.js';
import { memoize, same } from '../objects/compare.js';
import { timestamp } from '../objects/conditions.js';
import { heartbeatOf, isSilent } from './heartbeat.js';
import { keyOf, waveOf } from './rules.js';
import { scheduleAt } from './windows.js';

export const progressOf = (plane: KubeObject): Progress | undefined => recordOf(plane, Annotation.progress, Progress);

/** A grant that was given under an earlier spec of the policy counts for nothing. */
export function isGranted({ metadata, status }: RolloutPolicy, progress: Progress | undefined): boolean {
  const current = status?.observedGeneration === metadata.generation;
  return current && (status?.grants ?? []).some(({ ticket }) => ticket === progress?.ticket);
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
  plane: KubeObject,
  before: RolloutPolicy | undefined,
  after: RolloutPolicy | undefined,
): 'turn' | 'other' | undefined {
  const relevantFieldsOf = (policy: RolloutPolicy | undefined): { tickets?: string[]; rest?: unknown[] } => {
    if (!policy || !selects(policy.spec.selector, plane)) return {};
    const { grants = [], observedGeneration } = policy.status ?? {};
    // By name, since the watcher may hear of a grant before it hears of the record with its ticket.
    const own = grants.filter(({ controlPlane }) => controlPlane === keyOf(plane));
    return {
      tickets: own.length ? own.map(({ ticket }) => `${ticket} ${observedGeneration}`) : undefined,
      rest: [policy.metadata.generation, placeOf(policy, plane)?.message],
    };
  };
  const [old, present] = [relevantFieldsOf(before), relevantFieldsOf(after)];
  if (!same(old.tickets, present.tickets)) return 'turn';
  const revived = after && placeOf(after, plane) && isSilent(before, heartbeatOf(after) ?? 0);
  return same(old, present) && !revived ? undefined : 'other';
}

/** Undefined unless exactly one policy selects it. */
export function pacingOf(
  [policy, rival]: RolloutPolicy[],
  plane: KubeObject,
  progress: Progress | undefined,
  now: number,
): Pacing | undefined {
  if (!policy || rival) return undefined;
  const always = { policy: policy.metadata.name, wave: waveOf(policy, plane).name };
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
  };
}
