import type { ControlPlane } from '../api/control-plane.js';
import { PacedWait } from '../api/names.js';
import type { Progress } from '../api/records.js';
import type { PolicyStatus, RolloutPolicy } from '../api/rollout-policy.js';
import { listed } from '../api/text.js';
import { byRank } from '../objects/compare.js';
import { newCondition, timestamp, withConditions } from '../objects/conditions.js';
import { heldSentence, holdsOf } from '../objects/hold.js';
import { BUSY_RECHECK_MS, nextHeartbeat } from './heartbeat.js';
import { membersOf, type PolicyMember, phaseOf } from './members.js';
import { type Candidate, type Obstacle, Order } from './order.js';
import { faultOf, landsAt, type Subject, usesClusterLabels, wavesOf } from './rules.js';
import { summaryOf, waveStatuses } from './wave-status.js';
import { scheduleAt } from './windows.js';

export interface FleetPlan {
  status: PolicyStatus & Required<Pick<PolicyStatus, 'summary'>>;
  recheckAt?: number;
}

/** Whose turn it is under one policy, as a pure function. The control planes must have been read after the policy. */
export function planFleet(policy: RolloutPolicy, subjects: Subject<ControlPlane>[], now: number): FleetPlan {
  const { spec, metadata } = policy;
  const fault = faultOf(policy);
  const members = membersOf(policy, subjects);
  const order = new Order(policy, members, now);
  const schedule = scheduleAt(spec.windows, now);
  const before = policy.status?.grants ?? [];
  const candidates = members
    .filter(
      (member): member is Candidate => !fault && !member.stopped && !member.overridden && isUnderway(member.progress),
    )
    .sort((a, b) => byRank(rankOf(a), rankOf(b)) || a.key.localeCompare(b.key));

  // A grant may be in use until a reconcile that begins after its withdrawal finds its control plane at rest.
  const holders = new Set(
    members.filter((member) => phaseOf(member) === 'rolling' || before.some((g) => g.controlPlane === member.key)),
  );
  const sameLimits = policy.status?.observedGeneration === metadata.generation;
  const closed = { reason: PacedWait.window, message: 'Waiting for a maintenance window.' };
  const holds = holdsOf(policy);
  function obstacleOf(candidate: Candidate): Obstacle | undefined {
    const { progress } = candidate;
    // Each control plane reads the hold for itself, and lets only a renewal of its certificates go on.
    if (holds[0] && !progress.renewal) return { reason: PacedWait.held, message: heldSentence(policy, holds) };
    const granted = before.some(({ ticket }) => ticket === progress.ticket);
    // A rollout that has begun keeps its turn overnight, so that few are ever half done.
    if (granted && progress.begun)
      return order.halt(candidate) ?? order.earlierHold(candidate) ?? order.approval(candidate);
    return (
      order.halt(candidate) ??
      order.earlierHold(candidate) ??
      order.earlierWaves(candidate) ??
      order.approval(candidate) ??
      order.correction(candidate) ??
      (schedule.open ? undefined : closed) ??
      (granted && sameLimits ? undefined : noRoom(policy, candidate, holders))
    );
  }

  const grants: PolicyStatus['grants'] = [];
  const queue: PolicyStatus['queue'] = [];
  const waves = wavesOf(policy);
  for (const candidate of candidates) {
    const obstacle = obstacleOf(candidate);
    const [wave, last] = [waves[candidate.wave]?.name ?? '', queue.at(-1)];
    if (!obstacle) {
      grants.push({ controlPlane: candidate.key, ticket: candidate.progress.ticket });
      holders.add(candidate);
    } else if (last?.wave === wave && last.message === obstacle.message) last.controlPlanes.push(candidate.key);
    else queue.push({ wave, ...obstacle, controlPlanes: [candidate.key] });
  }

  const failures = order.failed.length ? `Past the deadline: ${listed(order.failed.map(({ key }) => key))}` : '';
  const halt = order.haltCause;
  const haltMessage = halt?.reason === 'GateFailed' ? `The ${halt.text}` : failures;
  const empty = order.emptyWaveBefore(Math.max(0, ...new Set(members.map(({ wave }) => wave))));
  const busy = members.some(({ progress }) => progress);
  const desiredConditions = [
    newCondition('Valid', !fault, fault ? 'Invalid' : 'Valid', fault),
    newCondition('Halted', halt !== undefined, halt?.reason ?? 'NotHalted', haltMessage),
    newCondition('EmptyWave', empty !== undefined, empty ? 'EmptyWave' : 'NoEmptyWave', empty),
  ];
  const withdrawn = before.some(({ controlPlane }) => !grants.some((grant) => grant.controlPlane === controlPlane));
  const alarms = [
    withdrawn ? now + 1 : undefined,
    schedule.closesAt ?? schedule.opensAt,
    busy ? now + BUSY_RECHECK_MS : undefined,
    ...members.map(({ deadline }) => deadline),
    ...members.map(({ progress }) => progress && landsAt(policy, progress)),
  ].filter((at): at is number => Number.isFinite(at) && Number(at) > now);
  const statuses = waveStatuses(policy, members, { order, queue, now });
  return {
    status: {
      observedGeneration: metadata.generation,
      grants: grants.length ? grants : undefined,
      queue: queue.length ? queue : undefined,
      waves: statuses,
      summary: summaryOf(policy, members, { order, waves: statuses, now }),
      nextWindow: schedule.opensAt === undefined ? undefined : timestamp(schedule.opensAt),
      lastHeartbeatTime: busy ? nextHeartbeat(policy, now) : undefined,
      conditions: withConditions(policy, desiredConditions, now),
    },
    recheckAt: alarms.length ? Math.min(...alarms) : undefined,
  };
}

function isUnderway(progress: Progress | undefined): boolean {
  return progress?.phase === 'queued' || progress?.phase === 'rolling';
}

function rankOf({ wave, progress: { renewal, begun, since } }: Candidate): number[] {
  return [Number(!renewal), wave, Number(!begun), Date.parse(since)];
}

/** Those without a label share one value of it. */
function noRoom(policy: RolloutPolicy, candidate: PolicyMember, holders: Set<PolicyMember>): Obstacle | undefined {
  const { spec, metadata } = policy;
  const others = [...holders].filter((holder) => holder !== candidate);
  const valueOn = ({ plane, cluster }: PolicyMember, label: string): string | undefined =>
    plane.metadata.labels?.[label] ?? (usesClusterLabels(policy) ? cluster?.metadata.labels?.[label] : undefined);
  const full =
    others.length >= (spec.maxConcurrent ?? 1) ||
    Object.entries(spec.maxConcurrentPerLabel ?? {}).some(
      ([label, most]) => others.filter((other) => valueOn(other, label) === valueOn(candidate, label)).length >= most,
    );
  const message = `Waiting for its turn, within the limits of RolloutPolicy ${metadata.name}.`;
  return full ? { reason: PacedWait.turn, message } : undefined;
}
