// What a policy's status says of each wave, and of them all.
import { PacedWait } from '../api/names.js';
import type { Counts, PolicyStatus, RolloutPolicy, WaveStatus } from '../api/rollout-policy.js';
import { listed } from '../api/text.js';
import { timestamp } from '../objects/conditions.js';
import { heldSentence, holdsOf } from '../objects/hold.js';
import { awaitsApproval, changeOf, type PolicyMember, phaseOf } from './members.js';
import type { Obstacle, Order } from './order.js';
import { faultOf, proofMs } from './rules.js';

type Queue = NonNullable<PolicyStatus['queue']>;

export function stageOf(member: PolicyMember, now: number): keyof Counts {
  const phase = phaseOf(member);
  if (member.deadline <= now) return 'failed';
  if (phase === 'rolling') return 'rolling';
  if (phase === 'proving' && !member.unseen) return 'soaking';
  return phase || member.unseen ? 'waiting' : 'done';
}

function countsOf(members: PolicyMember[], now: number): Counts {
  const counts = { done: 0, rolling: 0, soaking: 0, waiting: 0, failed: 0 };
  for (const member of members) counts[stageOf(member, now)]++;
  return counts;
}

/** If it stays healthy. Undefined until its soak has begun. */
export function soakEndOf(policy: RolloutPolicy, member: PolicyMember): number | undefined {
  const { progress } = member;
  if (!progress || progress.left > 0) return undefined;
  const starts = [progress, ...(progress.workers ? [progress.workers] : [])];
  const start = Math.max(...starts.map(({ healthySince = '' }) => Date.parse(healthySince)));
  return start + proofMs(policy, member, progress) || undefined;
}

export function waveStatuses(
  policy: RolloutPolicy,
  all: PolicyMember[],
  { order, queue, now }: { order: Order; queue: Queue; now: number },
): WaveStatus[] {
  return order.waves.map((wave, index) => {
    const { name, gate } = wave;
    const members = all.filter((member) => member.wave === index).sort((a, b) => a.key.localeCompare(b.key));
    const phases = (phase: string): number => members.filter((member) => phaseOf(member) === phase).length;
    const keys = (some: PolicyMember[]): string[] | undefined => (some[0] ? some.map(({ key }) => key) : undefined);
    const open = members.filter((member) => !['done', 'failed'].includes(stageOf(member, now)));
    const ends = open.map((member) => soakEndOf(policy, member) ?? Infinity);
    const soakEndsAt = Number.isFinite(Math.max(...ends)) ? timestamp(Math.max(...ends)) : undefined;
    const queued = queue.filter((entry) => entry.wave === name);
    const asks = queued.some(({ reason }) => reason === PacedWait.approval);
    const askedAt = policy.status?.waves?.find((old) => old.name === name)?.awaitingApprovalSince;
    const shut = gate?.state === 'waiting' ? order.gateObstacle(wave) : undefined;
    const { reason, message } = waitOf(members, queued, now) ?? shut ?? {};
    return {
      name,
      controlPlanes: members.length,
      queued: phases('queued'),
      rolling: phases('rolling'),
      proving: phases('proving'),
      stopped: phases('stopped'),
      failed: keys(members.filter(({ deadline }) => deadline <= now)),
      held: keys(members.filter(({ held }) => held)),
      change: changeOf(members),
      counts: countsOf(members, now),
      awaitingApproval: members.filter(awaitsApproval).length || undefined,
      awaitingApprovalSince: asks ? (askedAt ?? timestamp(now)) : undefined,
      soakEndsAt,
      gate,
      reason,
      message,
    };
  });
}

/** What is most in the way. It quotes no member's condition, since a change of one does not wake the policy. */
function waitOf(members: PolicyMember[], queued: Queue, now: number): Obstacle | undefined {
  const at = (stage: keyof Counts): PolicyMember[] => members.filter((member) => stageOf(member, now) === stage);
  const about = (some: PolicyMember[], reason: string, label: string): Obstacle | undefined =>
    some[0] && { reason, message: `${label}: ${listed(some.map(({ key }) => key))}.` };
  const stopped = at('waiting').filter((member) => member.stopped || member.unseen);
  const unwell = at('soaking').filter(({ progress }) => progress?.workers && !progress.workers.healthySince);
  return (
    about(at('failed'), 'RolloutFailed', 'Past the deadline') ??
    queued.find(({ reason }) => reason !== PacedWait.turn) ??
    about(at('rolling'), 'RollingOut', 'Rolling out') ??
    queued[0] ??
    about(
      stopped.filter(({ held }) => held),
      PacedWait.held,
      'Held',
    ) ??
    about(stopped, 'RolloutStopped', 'Held, paused, not yet observed or unable to begin') ??
    about(unwell, 'RolloutWorkers', 'Waiting for workers or a topology to be up to date and available') ??
    about(at('soaking'), PacedWait.soak, 'Soaking')
  );
}

export function summaryOf(
  policy: RolloutPolicy,
  members: PolicyMember[],
  { order, waves, now }: { order: Order; waves: WaveStatus[]; now: number },
): NonNullable<PolicyStatus['summary']> {
  const counts = countsOf(members, now);
  const first = waves.find((wave) => wave.counts?.done !== wave.controlPlanes);
  const { name: wave, soakEndsAt, reason, message } = first ?? {};
  const [fault, holds, halt] = [faultOf(policy), holdsOf(policy), order.haltCause];
  if (fault) return { state: 'Invalid', counts, wave, reason: 'PolicyInvalid', message: fault };
  if (halt) {
    const why = `It has halted, because ${halt.text}. ${halt.remedy}`;
    return { state: 'Halted', counts, wave: halt.wave, reason: halt.reason, message: why };
  }
  if (holds[0]) return { state: 'Paused', counts, wave, reason: PacedWait.held, message: heldSentence(policy, holds) };
  const state = !first ? 'Settled' : counts.rolling > 0 ? 'Working' : 'Waiting';
  return { state, counts, wave, soakEndsAt, reason, message };
}
