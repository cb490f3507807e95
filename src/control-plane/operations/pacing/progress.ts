// A control plane's own account of a rollout under a policy.

import { Annotation, isPacedWait } from '../../../api/names.js';
import { hasAnnotation, isDeleting } from '../../../api/objects.js';
import { Progress } from '../../../api/records.js';
import type { RolloutPolicy } from '../../../api/rollout-policy.js';
import { isFuture } from '../../../objects/clock.js';
import { timestamp } from '../../../objects/conditions.js';
import type { Unknown } from '../../../objects/last-known.js';
import { isChange, type Next } from '../../../objects/step.js';
import { holdsInForce, isOverridden } from '../../../rollout-policy/override.js';
import {
  deadlineOf,
  faultOf,
  keyOf,
  landsAt,
  lostWave,
  msOf,
  proofMs,
  selectingWave,
  waveOf,
} from '../../../rollout-policy/rules.js';
import { isGranted, needsApproval, progressOf } from '../../../rollout-policy/turn.js';
import { scheduleAt } from '../../../rollout-policy/windows.js';
import { workerShortfall, workerSoakAfter } from '../../../rollout-policy/workers.js';
import { liveIntent } from '../../machines/intent.js';
import { addOnChange, changeOf, isHeld, isRenewal, shortDigest } from '../../model/due-change.js';
import { mayBeRestarting } from '../../model/kubelet-restart.js';
import type { ControlPlaneState } from '../../model/model.js';
import { etcdOutage } from '../../model/outage.js';
import { shownChanges } from './changes.js';
import { behindMachinePools } from './machine-pools.js';
import { isHealthy, type Soak, soakAfter, soakedAt } from './soak.js';

const NO_SOAK: Soak = {};

/** A brief outage does not start a soak again, but none ends on a failed read. */
function hasSoaked(s: ControlPlaneState, progress: Progress, ms: number): boolean {
  return soakedAt(s, progress, ms) <= s.now && !outageOf(s);
}

/** The wave's soak is over once the control plane, its workers and its topology have all been well for so long. */
function hasPassed(s: ControlPlaneState, progress: Progress, ms: number): boolean {
  const { workers } = progress;
  const followed = !workers || (Date.parse(workers.healthySince ?? '') + ms <= s.now && !workerShortfall(s.cluster));
  return followed && hasSoaked(s, progress, ms);
}

/** Several block a rollout, and none of them may cut short the soak that another asks for. */
export function policyOf(s: ControlPlaneState): RolloutPolicy | undefined {
  return [...s.policies].sort((a, b) => proofMs(b, s) - proofMs(a, s))[0];
}

/** What the record has to say while `next` is due. Undefined with no rollout to account for. */
export function progressNow(s: ControlPlaneState, next: Next): Progress | undefined {
  const stored = progressOf(s.plane);
  if (s.policiesUnread || s.unsure.length > 0) return stored;
  const policy = policyOf(s);
  if (!(policy || stored) || !s.initialized || isDeleting(s.plane)) return undefined;
  const addOn = addOnChange(s) ?? stored?.addOn;
  const seen = s.replicas.filter((replica) => s.upToDate.get(replica)?.outdated.length).length + (addOn ? 1 : 0);
  const left = mayLackMachines(s) ? Math.max(seen, stored?.left ?? 0) : seen;
  if (!policy) return stored && withoutPolicy(s, stored, left);
  const rollout = rolloutOf(s, stored && withoutFuture(stored, s.now), left, addOn);
  if (!rollout) return undefined;

  // A repair that is made like its siblings lowers the count too, for a while.
  const arrived = rollout.begun || s.outdated.length < s.active.length || addOn !== rollout.addOn;
  const advanced = left < rollout.left && arrived;
  const replaced = rollout.replaced || advanced || left === 0 || undefined;
  const { healthySince, kubeletRestarts } = replaced ? soakNow(s, advanced ? {} : rollout) : NO_SOAK;
  const wave = selectingWave(policy, s)?.name ?? lostWave(policy, s, stored?.left ? stored : undefined);
  const soak = { replaced, healthySince, kubeletRestarts };
  const workers = left === 0 && !rollout.renewal ? workersNow(s, rollout.workers, healthySince) : undefined;
  const changes = needsApproval(waveOf(policy, s), { ...rollout, left }) ? shownChanges(s, rollout.changes) : undefined;
  const progress = { ...rollout, policy: policy.metadata.name, wave, left, addOn, ...soak, workers, changes };
  if (left === 0 && hasPassed(s, progress, proofMs(policy, s, progress))) {
    // A quick revert stays on record until it can have reached the others.
    const stays = progress.supersedes && s.now < landsAt(policy, progress);
    return stays ? Progress.parse({ ...progress, phase: 'proving', movingSince: undefined }) : undefined;
  }
  const { phase, moving } = phaseOf(s, next, policy, progress, stored);
  // A large pool may take longer than any deadline, so each worker that is replaced counts as a Machine does.
  const followed = workers && rollout.workers && workers.outdated < rollout.workers.outdated;
  const deadline = advanced || followed ? Infinity : deadlineOf(policy, s, rollout);
  // Only progress ends a failure: a hold or a closing window would let the change spread again.
  const failed = rollout.begun && deadline <= s.now;
  const movingSince = deadline === Infinity ? timestamp(s.now) : rollout.movingSince;
  // Parsing puts the keys in order, so that the same record is the same text.
  return Progress.parse({ ...progress, phase, movingSince: moving || failed ? movingSince : undefined });
}

function workersNow(s: ControlPlaneState, stored: Progress['workers'], healthySince?: string): Progress['workers'] {
  const behind = behindMachinePools(s);
  const workers = workerSoakAfter(s.cluster, behind > 0 ? undefined : stored, s.now, healthySince);
  return behind > 0 ? { outdated: workers.outdated + behind } : workers;
}

/** A move or a restore brings the objects back one by one, and the Machines that are still to come may be the outdated ones. */
function mayLackMachines({
  replicas,
  unowned,
  desired,
  workload,
  unmatchedMembers,
  unmatchedNodes,
}: ControlPlaneState): boolean {
  if (replicas.length === 0 || unowned.length > 0 || unmatchedMembers.length > 0) return true;
  return replicas.length < desired.replicas && (!workload.known || unmatchedNodes.length > 0);
}

/**
 * The record outlives its policy: it keeps a rollout waiting, and a soak for when the policy is back.
 * A change that comes after the last paced one has ended is not paced.
 */
function withoutPolicy(s: ControlPlaneState, stored: Progress, left: number): Progress | undefined {
  // Only a Machine that is late or unhealthy keeps the deadline running.
  const healthy = !isChanging(s) && !outageOf(s) && s.active.every((replica) => isHealthy(s, replica));
  const kept = { ...stored, movingSince: stored.begun && !healthy ? stored.movingSince : undefined };
  if (stored.left === 0) return left === 0 ? kept : undefined;
  // A Machine passes for current while its config or its host has yet to be restored.
  const partial = s.active.some(({ machine, config, host }) => !host || (machine.spec.bootstrap.configRef && !config));
  if (left > 0 || partial) return kept;
  const finished = stored.begun && stored.change === changeOf(s);
  return finished ? Progress.parse({ ...kept, left, replaced: true, healthySince: undefined }) : undefined;
}

/** A clock that was ahead would put off the soak, the landing time and the deadline until then. */
function withoutFuture(stored: Progress, now: number): Progress {
  const times = (['since', 'healthySince', 'movingSince'] as const).filter((key) =>
    isFuture(Date.parse(stored[key] ?? ''), now),
  );
  const ahead = stored.workers && isFuture(Date.parse(stored.workers.healthySince ?? ''), now);
  const workers = ahead ? undefined : stored.workers;
  return { ...stored, workers, ...Object.fromEntries(times.map((key) => [key, timestamp(now)])) };
}

/** The stored one goes on for as long as the same change is wanted. */
function rolloutOf(
  s: ControlPlaneState,
  stored: Progress | undefined,
  left: number,
  addOn?: string,
): Progress | undefined {
  const [change, renewal] = [changeOf(s), isRenewal(s)];
  // One that could not be read at first belongs to the change, unless an approver may have been shown the change without it.
  const otherAddOn = addOn && addOn !== (stored?.addOn ?? (stored?.changes ? '' : addOn));
  const again = s.outdated.length > 0 && (stored?.left === 0 || (stored?.renewal && !renewal));
  if (stored?.change === change && !again && !otherAddOn) return stored;
  // A revert that is taken back leaves no Machine outdated, and those of the change before have yet to prove themselves.
  const touched = stored?.begun || stored?.replaced || stored?.supersedes;
  const supersedes = (stored?.change !== change && touched) || undefined;
  if (left === 0 && !supersedes) return undefined;
  const since = timestamp(s.now);
  const ticket = shortDigest(s.plane.kind, keyOf(s.plane), change, since, ...(addOn ? [addOn] : []));
  // A renewal must not cut short the soak of the change before it.
  const proven = stored?.change !== change || stored.renewal;
  const fresh = { change, ticket, since, supersedes, renewal: (renewal && proven) || undefined, left };
  if (stored || !isMidMachine(s)) return { ...fresh, phase: 'queued' };
  return { ...fresh, phase: 'rolling', replaced: s.desired.maxSurge === 0 || undefined };
}

/** A policy may come in the middle of a rollout. A repair is none. */
function isMidMachine({ replicas, joining, upToDate, desired }: ControlPlaneState): boolean {
  if (replicas.some(({ update }) => update)) return true;
  const newReplicas = replicas.filter(
    (replica) => !upToDate.get(replica)?.outdated.length && !hasAnnotation(replica.machine, Annotation.remediationFor),
  );
  return desired.maxSurge === 0
    ? newReplicas.some((replica) => joining.includes(replica))
    : newReplicas.length > 0 && replicas.length > desired.replicas;
}

function phaseOf(
  s: ControlPlaneState,
  next: Next,
  policy: RolloutPolicy,
  progress: Progress,
  stored: Progress | undefined,
): { phase: Progress['phase']; moving: boolean } {
  const soaking = !hasSoaked(s, progress, msOf(policy.spec.soak));
  const inProgress = (stored ?? progress).phase === 'rolling' && (isChanging(s) || liveIntent(s) !== undefined);
  if (progress.left === 0)
    return {
      phase: soaking && stored?.phase === 'rolling' ? 'rolling' : 'proving',
      moving: !awaitsHeldWorkers(s, progress),
    };
  if (inProgress) return { phase: 'rolling', moving: true };
  const overridden = isOverridden(s);
  const unusable = !overridden && (s.policies.length > 1 || faultOf(policy));
  if (isHeld(s) || unusable || (!progress.begun && isUnfit(s, next, stored)))
    return { phase: 'stopped', moving: false };
  if (overridden) return { phase: 'rolling', moving: true };
  // Before the window is asked, or a cluster that a change has broken would stop being late each morning.
  if (progress.begun && progress.replaced && soaking) return { phase: 'rolling', moving: true };
  if (!isGranted(policy, s, progress)) return { phase: 'queued', moving: false };
  return { phase: 'rolling', moving: scheduleAt(policy.spec.windows, s.now).open };
}

/** A freeze stops the pools too, and must not make the rollout miss its deadline. */
function awaitsHeldWorkers(s: ControlPlaneState, { workers, healthySince }: Progress): boolean {
  return Boolean(workers && !workers.healthySince && healthySince) && holdsInForce(s).length > 0;
}

/** It would only sit on its turn, and then fail with no Machine touched. */
function isUnfit(s: ControlPlaneState, next: Next, stored: Progress | undefined): boolean {
  const restarting = next.code === 'MachineHealth' && s.active.some((replica) => mayBeRestarting(s, replica));
  return next.quiet || restarting || next.code === 'Task'
    ? stored?.phase === 'stopped'
    : next.action !== 'none' && !isChange(next) && !isPacedWait(next.code);
}

function outageOf(s: ControlPlaneState): Unknown | undefined {
  return s.workload.known ? etcdOutage(s) : s.workload;
}

function isChanging({ replicas, active, joining, desired }: ControlPlaneState): boolean {
  if (active.some(({ update }) => update)) return true;
  return replicas.length !== desired.replicas || active.length < replicas.length || joining.length > 0;
}

function soakNow(s: ControlPlaneState, { healthySince, kubeletRestarts }: Soak): Soak {
  if (isChanging(s)) return {};
  const outage = outageOf(s);
  if (!outage) return soakAfter(s, { healthySince, kubeletRestarts });
  return s.now - outage.since < s.grace.connectionMs ? { healthySince, kubeletRestarts } : {};
}
