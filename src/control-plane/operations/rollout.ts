import { blocked, type Next } from '../../objects/step.js';
import { addMachine } from '../machines/add.js';
import { nextToLeave } from '../machines/placement.js';
import { rolloutRefusal, unhealthyStayer, whyItLeaves } from '../machines/preflight.js';
import { deleteMachine } from '../machines/remove.js';
import { alarm } from '../model/alarms.js';
import { presentSpec } from '../model/allowed-spec.js';
import type { Situation } from '../model/model.js';
import { workerSkew } from '../model/worker-skew.js';

/** Adds while the surge allows, and removes otherwise. The control plane is at its size or above. */
export function rollOut(s: Situation): Next | undefined {
  const leaver = nextToLeave(s);
  if (s.outdated.length === 0 || !leaver) return undefined;
  const refusal = rolloutRefusal(s) ?? alarm(s) ?? unhealthyStayer(s, leaver);
  if (refusal) return refusal;

  const { replicas, maxSurge } = s.blueprint;
  // Taking a surplus away brings in nothing new.
  const skew = s.active.length <= replicas ? workerSkew(s) : undefined;
  if (skew) return skew;
  const enoughCurrent = s.active.length - s.outdated.length >= replicas;
  if (s.active.length < replicas + maxSurge && !enoughCurrent)
    return addMachine(s, `${s.outdated.length} of ${s.active.length} are outdated`, presentSpec(s));
  if (s.active.length === 1)
    return blocked(
      'OnlyMachine',
      `${leaver.name} is outdated, but maxSurge 0 never removes the only Machine. Set maxSurge to 1.`,
    );
  return deleteMachine(s, leaver, whyItLeaves(s, leaver), presentSpec(s));
}
