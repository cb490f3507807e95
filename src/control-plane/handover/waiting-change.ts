// Upstream ignores holds and policies, so a release lets go of whatever they keep waiting.

import { isPacedWait, PacedWait } from '../../api/names.js';
import type { RolloutPolicy } from '../../api/rollout-policy.js';
import { listed } from '../../api/text.js';
import { isTrue, waitOrBlock } from '../../objects/conditions.js';
import { hasHold, holdKeys } from '../../objects/hold.js';
import { holdsOn } from '../../rollout-policy/override.js';
import { keyOf, lostWave, msOf, proofMs, waveOf, wavesOf } from '../../rollout-policy/rules.js';
import { isGranted, placeOf, progressOf } from '../../rollout-policy/turn.js';
import { scheduleAt } from '../../rollout-policy/windows.js';
import { addOnChange, changeOf } from '../model/due-change.js';
import { UPDATE_FIELD } from '../model/in-place.js';
import type { ControlPlaneState, Replica } from '../model/model.js';
import { SETTLED } from '../model/settled.js';
import { unusablePolicy } from '../model/unusable-policy.js';
import { CERTIFICATE_FIELD, REQUEST_FIELD } from '../model/up-to-date.js';
import { workerSkew } from '../model/worker-skew.js';
import { gate } from '../operations/pacing/pacing.js';

/** Upstream knows no stamps, so it takes drift for a reason to roll. It cannot read a request to replace a Machine. */
export function outdatedForUpstream({ upToDate }: ControlPlaneState, replica: Replica): string[] {
  const { outdated = [], drift = [] } = upToDate.get(replica) ?? {};
  return [...outdated, ...drift].filter((field) => field !== REQUEST_FIELD && field !== UPDATE_FIELD);
}

/** Why a release would start something that waits. Empty when it would not. */
export function waitingChange(s: ControlPlaneState): string[] {
  const [change, anything] = [dueChange(s, [CERTIFICATE_FIELD]), dueChange(s, [])];
  const { hold } = holdKeys(holdsOn(s));
  if (change && hold !== undefined) return [`Its rollout is held${hold && `: ${JSON.stringify(hold)}`}.`, change];
  const obstacle = anything && (policyObstacle(s) ?? workerSkew(s)?.reason);
  return obstacle ? [obstacle, anything] : awaitedSoak(s);
}

/** Without a read of the workload cluster, a change that needs no Machine can only be guessed at. */
export function restsOnWorkload(s: ControlPlaneState): boolean {
  return !s.workload.known && toBeReplaced(s, []).length === 0;
}

/** A surplus goes in any case, since that finishes the current Machine. */
function toBeReplaced(s: ControlPlaneState, ignored: string[]): Replica[] {
  const outdated = s.active.filter(
    (replica) =>
      s.unsure.includes(replica) || outdatedForUpstream(s, replica).some((field) => !ignored.includes(field)),
  );
  return outdated.length > Math.max(0, s.active.length - s.desired.replicas) ? outdated : [];
}

function dueChange(s: ControlPlaneState, ignored: string[]): string | undefined {
  const machines = toBeReplaced(s, ignored);
  const would = machines.every((replica) => s.unsure.includes(replica)) ? 'may' : 'would';
  if (machines.length > 0)
    return `Upstream ${would} begin to replace ${listed(machines.map(({ name }) => name))} at once.`;
  const addOn = addOnChange(s);
  if (addOn) return 'Upstream would update CoreDNS at once.';
  return addOn === undefined && mayHaveAddOnChange(s)
    ? 'The workload cluster could not be read, so upstream may have a new CoreDNS image to roll out at once.'
    : undefined;
}

/** A hold alone leaves no record, and the workflow may not have seen the latest spec. */
function mayHaveAddOnChange({ plane }: ControlPlaneState): boolean {
  if (plane.status?.observedGeneration !== plane.metadata.generation || progressOf(plane)?.addOn) return true;
  const reason = waitOrBlock(plane)?.reason;
  const otherwiseBusy = !isTrue(plane, SETTLED) && !isPacedWait(reason) && hasHold(plane);
  return reason === PacedWait.held || otherwiseBusy;
}

function policyObstacle(s: ControlPlaneState): string | undefined {
  const [[policy], progress] = [s.policies, progressOf(s.plane)];
  if (s.policiesUnread) return `A RolloutPolicy may pace it, and they could not be read: ${s.policiesUnread}.`;
  if (!policy) return progress?.left ? 'Its rollout waits for a RolloutPolicy that has gone.' : undefined;
  if (isFreeToFinish(s, policy)) return undefined;
  const why = unusablePolicy(s) ? undefined : placeOf(policy, s.plane)?.message;
  return `Its rollout is paced by RolloutPolicy ${policy.metadata.name}.${why ? ` ${why}` : ''}`;
}

/** It has its turn for the current spec, and no gate, window or soak is in its way. */
function isFreeToFinish(s: ControlPlaneState, policy: RolloutPolicy): boolean {
  const progress = progressOf(s.plane);
  const current =
    progress?.change === changeOf(s) && s.plane.status?.observedGeneration === s.plane.metadata.generation;
  if (!progress || !current || unusablePolicy(s) || lostWave(policy, s, progress) || !isGranted(policy, s, progress))
    return false;
  return !gate(s, policy, progress) && scheduleAt(policy.spec.windows, s.now).open && msOf(policy.spec.soak) === 0;
}

/** A release drops the record that later waves wait on. A hold stays, and stops them all the same. */
function awaitedSoak(s: ControlPlaneState): string[] {
  const [{ plane }, [policy]] = [s, s.policies];
  const progress = progressOf(plane);
  if (!policy || !progress || progress.renewal || hasHold(plane)) return [];
  const { index, name } = waveOf(policy, s);
  const later = wavesOf(policy).slice(index + 1);
  const awaited = policy.status?.queue?.some(({ wave }) => later.some((one) => one.name === wave));
  return awaited && proofMs(policy, s, progress) > 0
    ? [`Later waves wait for ${keyOf(plane)} to soak in wave ${name}, and would go on without that.`]
    : [];
}
