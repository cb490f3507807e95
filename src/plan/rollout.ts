import type { Replica } from '../observe/observation.js';
import { addMachine } from './add-machine.js';
import { alarm } from './alarms.js';
import { presentSpec } from './allowed-spec.js';
import { ailment } from './health.js';
import { expectsInPlace } from './in-place.js';
import { nextToLeave } from './placement.js';
import { deleteMachine } from './remove-machine.js';
import { awaitHealth } from './settled.js';
import type { Situation } from './situation.js';
import { blocked, listed, type Next } from './step.js';
import { CERTIFICATE_FIELD, isBornExpiring, REQUEST_FIELD } from './up-to-date.js';
import { invalidSpec, unsupported } from './validity.js';
import { workerSkew } from './worker-skew.js';

/** Why the spec asks for a rollout that must not start. */
export function rolloutRefusal(s: Situation): Next | undefined {
  return invalidSpec(s) ?? unsupported(s) ?? expectsInPlace(s) ?? endlessRenewal(s);
}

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

export function whyItLeaves(s: Situation, replica: Replica): string {
  const fields = s.currency.get(replica)?.outdated ?? [];
  if (fields.join() === REQUEST_FIELD) return 'its replacement was asked for';
  if (fields.length) return `it is outdated in ${listed(fields)}`;
  return `there are ${s.active.length} Machines for ${s.blueprint.replicas} replicas`;
}

export function unhealthyStayer(s: Situation, leaver?: Replica): Next | undefined {
  for (const replica of s.active) {
    const problem = replica === leaver ? undefined : ailment(s, replica);
    if (problem) return awaitHealth(s, replica, problem);
  }
  return undefined;
}

/** Each replacement would be due for renewal as it is born. */
function endlessRenewal(s: Situation): Next | undefined {
  const { renewalWindowMs = 0, certificateLifeMs = Infinity } = s.blueprint;
  const onlyExpiring = s.outdated.filter((replica) => s.currency.get(replica)?.outdated.join() === CERTIFICATE_FIELD);
  const futile = onlyExpiring.find((replica) => certificateLifeMs <= renewalWindowMs || isBornExpiring(s, replica));
  if (!futile) return undefined;
  return blocked(
    'CertificateLife',
    `The certificates of ${futile.name} live no longer than ${CERTIFICATE_FIELD}, so replacing Machines would never end. Lower that field, or lengthen the certificates' life.`,
  );
}
