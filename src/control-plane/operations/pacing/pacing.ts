// Holds, policies and the backup before an upgrade decide when a rollout may begin its next Machine, and nothing else.

import { Annotation, PacedWait, Prefix } from '../../../api/names.js';
import { annotationOf } from '../../../api/objects.js';
import { Progress } from '../../../api/records.js';
import type { RolloutPolicy } from '../../../api/rollout-policy.js';
import { argument, listed } from '../../../api/text.js';
import { timestamp } from '../../../objects/conditions.js';
import { heldSentence, resumeCommand } from '../../../objects/hold.js';
import { blocked, isChange, type Next, NOTHING, wait } from '../../../objects/step.js';
import { heartbeatOf, isSilent } from '../../../rollout-policy/heartbeat.js';
import { holdsOn, isOverridden } from '../../../rollout-policy/override.js';
import { landsAt, lostWave, msOf, proofMs } from '../../../rollout-policy/rules.js';
import { isGranted, placeOf, progressOf } from '../../../rollout-policy/turn.js';
import { scheduleAt } from '../../../rollout-policy/windows.js';
import { workerRecheckAt } from '../../../rollout-policy/workers.js';
import { afterBackup } from '../../model/backup.js';
import { addOnChange, isHeld } from '../../model/due-change.js';
import type { ControlPlaneState } from '../../model/model.js';
import type { Operation } from '../../model/operation.js';
import { unusablePolicy } from '../../model/unusable-policy.js';
import { expiryOf } from '../../model/up-to-date.js';
import { policyOf, progressNow } from './progress.js';
import { isHealthy, soakDeadlines, soakedAt } from './soak.js';

/** Longer than any wait for a window. */
const EXPIRY_WATCH_MS = 16 * 86_400_000;

export function underPolicy(rollout: Operation): Operation {
  return {
    ...rollout,
    next: (s) => paced(s, rollout.next?.(s)),
    advice: (s) => [...(rollout.advice?.(s) ?? []), ...pacingAdvice(s)],
    recheckAt: (s, next) => [...(rollout.recheckAt?.(s, next) ?? []), ...pacingDeadlines(s, next)],
  };
}

/** The rollout's step, or what it waits for. Taking a surplus away finishes the current Machine, and never waits. */
function paced(s: ControlPlaneState, step: Next | undefined): Next | undefined {
  if (!step || !isChange(step) || s.active.length > s.desired.replicas) return step;
  const allowed = whenAllowed(s, step);
  // Asked last, so that the backup is fresh.
  return isChange(allowed) ? afterBackup(s, allowed) : allowed;
}

/** A new image for an add-on waits as a last Machine would. */
export function pacedAddOn(s: ControlPlaneState): Next {
  return addOnChange(s) ? whenAllowed(s, NOTHING) : NOTHING;
}

function whenAllowed(s: ControlPlaneState, step: Next): Next {
  if (isHeld(s)) return wait(PacedWait.held, heldSentence(s.plane, holdsOn(s)));
  if (s.policiesUnread)
    return wait('PolicyUnread', `RolloutPolicies could not be read: ${s.policiesUnread}. Check Quorate's roles.`, {
      poll: true,
    });
  const [[policy], progress] = [s.policies, progressNow(s, step)];
  if (!progress) return step;
  if (!policy) return isOverridden(s) ? step : missingPolicy(s, progress);
  const obstacle = isOverridden(s) ? undefined : obstacleUnder(s, policy, progress);
  if (obstacle) return obstacle;
  const begun = progress.begun ? progress : Progress.parse({ ...progress, begun: true, movingSince: timestamp(s.now) });
  const stored = progressOf(s.plane);
  return {
    ...step,
    annotations: { ...step.annotations, [Annotation.progress]: JSON.stringify(begun) },
    needsStatusFirst: stored?.phase !== 'rolling' || stored.ticket !== progress.ticket,
  };
}

function obstacleUnder(s: ControlPlaneState, policy: RolloutPolicy, progress: Progress): Next | undefined {
  return (
    unusablePolicy(s) ??
    missingWave(s, policy, progress) ??
    soak(s, policy, progress) ??
    turn(s, policy, progress) ??
    gate(s, policy, progress)
  );
}

/** A policy goes by accident as easily as on purpose: with its CRD, by a changed label, or in a move. */
function missingPolicy({ plane }: ControlPlaneState, { policy }: Progress): Next {
  return blocked(
    'PolicyMissing',
    `This rollout was paced by ${policy ? `RolloutPolicy ${argument(policy)}` : 'a RolloutPolicy'}, and none selects the control plane now. Restore the policy or the labels. To roll out at once without one, run: ${resumeCommand(plane)} --without-policy`,
  );
}

function missingWave(s: ControlPlaneState, policy: RolloutPolicy, progress: Progress): Next | undefined {
  const [{ plane }, wave] = [s, lostWave(policy, s, progress)];
  if (!wave) return undefined;
  return blocked(
    'PolicyMissing',
    `This rollout was in wave ${wave} of RolloutPolicy ${argument(policy.metadata.name)}, and no wave selects the control plane now. Restore the labels. To go on in the wave others, run: ${resumeCommand(plane)} --without-policy`,
  );
}

function soak(s: ControlPlaneState, { spec }: RolloutPolicy, progress: Progress): Next | undefined {
  const until = soakedAt(s, progress, msOf(spec.soak));
  if (!progress.replaced || msOf(spec.soak) === 0 || until <= s.now) return undefined;
  const unhealthy = listed(s.active.filter((replica) => !isHealthy(s, replica)).map(({ name }) => name));
  return until === Infinity
    ? wait(
        'MachineHealth',
        `Waiting for ${unhealthy || 'every Machine'} to be healthy, so that the soak can begin. If it stays so, correct the spec or delete that Machine.`,
        { poll: true },
      )
    : wait(PacedWait.soak, `Soaking: the next Machine is begun once it has stayed healthy until ${timestamp(until)}.`, {
        until,
      });
}

function turn(s: ControlPlaneState, policy: RolloutPolicy, progress: Progress): Next | undefined {
  const { open, opensAt } = scheduleAt(policy.spec.windows, s.now);
  const granted = isGranted(policy, s, progress);
  const told = granted ? undefined : placeOf(policy, s.plane);
  if (!granted && (!told || isSilent(policy, s.now))) return unattended(policy, progress);
  if (told && (open || told.reason !== PacedWait.window)) return wait(told.reason, told.message);
  const when = opensAt === undefined ? '' : ` that opens at ${timestamp(opensAt)}`;
  // The policy wakes those that have no turn yet.
  const until = told ? undefined : opensAt;
  return open ? undefined : wait(PacedWait.window, `Waiting for a maintenance window${when}.`, { until });
}

/** A policy whose workflow has never run, or has stopped, gives no turn. */
function unattended(policy: RolloutPolicy, progress: Progress): Next {
  const { name, creationTimestamp = '' } = policy.metadata;
  const since = Math.max(Date.parse(progress.since), Date.parse(creationTimestamp) || 0, heartbeatOf(policy) ?? 0);
  const message = `Waiting for RolloutPolicy ${name} to observe it. If this lasts, check that a Quorate without --namespace runs.`;
  return wait(PacedWait.turn, message, { since });
}

/** Asked last, so that what the job has done, such as a backup, is fresh. */
export function gate(
  { plane }: ControlPlaneState,
  { spec }: RolloutPolicy,
  { begun, ticket }: Progress,
): Next | undefined {
  const shut = begun ? undefined : spec.gates?.find((name) => annotationOf(plane, Prefix.gate + name) !== ticket);
  if (!shut) return undefined;
  return wait(PacedWait.gate, `Waiting for gate ${shut}. The annotation ${Prefix.gate}${shut}=${ticket} opens it.`);
}

/** What should be seen to although no rollout may be due. */
function pacingAdvice(s: ControlPlaneState): (string | undefined)[] {
  const opensAt = scheduleAt(s.policies[0]?.spec.windows, s.now).opensAt ?? 0;
  const expiring = s.active.filter((replica) => expiryOf(replica) < opensAt).map(({ name }) => name);
  const warning = `The certificates of ${listed(expiring)} expire before the next maintenance window, at ${timestamp(opensAt)}. Add an earlier one.`;
  return [unusablePolicy(s)?.reason, expiring.length ? warning : undefined];
}

/** When the record or the advice changes with time alone. */
function pacingDeadlines(s: ControlPlaneState, next: Next): (number | undefined)[] {
  const [policy, progress] = [policyOf(s), progressNow(s, next)];
  if (!policy) return [];
  const { closesAt, opensAt } = scheduleAt(policy.spec.windows, s.now);
  const watchFrom = opensAt && Math.min(...s.active.map(expiryOf)) - EXPIRY_WATCH_MS;
  return [
    watchFrom && (watchFrom > s.now ? watchFrom : opensAt),
    progress?.phase === 'rolling' ? closesAt : undefined,
    progress?.supersedes ? landsAt(policy, progress) : undefined,
    ...(progress ? soakDeadlines(s, progress) : []),
    progress && soakedAt(s, progress, msOf(policy.spec.soak)),
    progress && soakedAt(s, progress, proofMs(policy, s, progress)),
    progress?.workers && Date.parse(progress.workers.healthySince ?? '') + proofMs(policy, s, progress),
    progress?.workers && workerRecheckAt(s.cluster, progress.workers),
  ];
}
