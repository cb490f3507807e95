import { blocked, type Next } from '../../objects/step.js';
import { addMachine } from '../machines/add.js';
import { nextToLeave } from '../machines/placement.js';
import { awaitRemainingHealth, rolloutRefusal, whyItLeaves } from '../machines/preflight.js';
import { deleteMachine } from '../machines/remove.js';
import { alarm } from '../model/alarms.js';
import { presentSpec } from '../model/allowed-spec.js';
import type { ControlPlaneState } from '../model/model.js';
import { workerSkew } from '../model/worker-skew.js';

/** Adds while the surge allows, and removes otherwise. The control plane is at its size or above. */
export function rollOut(s: ControlPlaneState): Next | undefined {
  const departing = nextToLeave(s);
  if (s.outdated.length === 0 || !departing) return undefined;
  const refusal = rolloutRefusal(s) ?? alarm(s) ?? awaitRemainingHealth(s, departing);
  if (refusal) return refusal;

  const { replicas, maxSurge } = s.desired;
  // Taking a surplus away brings in nothing new.
  const skew = s.active.length <= replicas ? workerSkew(s) : undefined;
  if (skew) return skew;
  const enoughCurrent = s.active.length - s.outdated.length >= replicas;
  if (s.active.length < replicas + maxSurge && !enoughCurrent)
    return addMachine(s, `${s.outdated.length} of ${s.active.length} are outdated`, presentSpec(s));
  if (s.active.length === 1)
    return blocked(
      'OnlyMachine',
      `${departing.name} is outdated, but maxSurge 0 never removes the only Machine. Set maxSurge to 1.`,
    );
  return deleteMachine(s, departing, whyItLeaves(s, departing), presentSpec(s));
}
