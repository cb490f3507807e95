import { listed } from '../../api/text.js';
import type { Next } from '../../objects/step.js';
import { blocked } from '../../objects/step.js';
import { ailment } from '../model/health.js';
import type { Replica, Situation } from '../model/model.js';
import { awaitHealth } from '../model/settled.js';
import { CERTIFICATE_FIELD, isBornExpiring, REQUEST_FIELD } from '../model/up-to-date.js';
import { invalidSpec, unsupported } from '../model/validity.js';
import { expectsInPlace } from './in-place.js';

/** Why the spec asks for a rollout that must not start. */
export function rolloutRefusal(s: Situation): Next | undefined {
  return invalidSpec(s) ?? unsupported(s) ?? expectsInPlace(s) ?? endlessRenewal(s);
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
