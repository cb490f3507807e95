import { listed } from '../../api/text.js';
import { blocked, type Next } from '../../objects/step.js';
import { CA_FIELD } from '../model/ca.js';
import { unhealthyReason } from '../model/health.js';
import type { ControlPlaneState, Replica } from '../model/model.js';
import { awaitHealth } from '../model/settled.js';
import { CERTIFICATE_FIELD, isShortLived, REQUEST_FIELD } from '../model/up-to-date.js';
import { invalidSpec, unsupported } from '../model/validity.js';
import { expectsInPlace } from './in-place/answer.js';

/** Why the spec asks for a rollout that must not start. */
export function rolloutRefusal(s: ControlPlaneState): Next | undefined {
  return invalidSpec(s) ?? unsupported(s) ?? expectsInPlace(s) ?? endlessRenewal(s);
}

export function whyItLeaves(s: ControlPlaneState, replica: Replica): string {
  const fields = s.upToDate.get(replica)?.outdated ?? [];
  if (fields.join() === REQUEST_FIELD) return 'its replacement was asked for';
  if (fields.join() === CA_FIELD) return 'it has earlier CAs';
  if (fields.length) return `it is outdated in ${listed(fields)}`;
  return `there are ${s.active.length} Machines for ${s.desired.replicas} replicas`;
}

export function awaitRemainingHealth(s: ControlPlaneState, departing?: Replica): Next | undefined {
  for (const replica of s.active) {
    const problem = replica === departing ? undefined : unhealthyReason(s, replica);
    if (problem) return awaitHealth(s, replica, problem);
  }
  return undefined;
}

/** Each replacement would be due for renewal as soon as it is created. */
function endlessRenewal(s: ControlPlaneState): Next | undefined {
  const { renewalWindowMs = 0, certificateLifeMs = Infinity } = s.desired;
  const onlyExpiring = s.outdated.filter((replica) => s.upToDate.get(replica)?.outdated.join() === CERTIFICATE_FIELD);
  const first = onlyExpiring.find((replica) => certificateLifeMs <= renewalWindowMs || isShortLived(s, replica));
  if (!first) return undefined;
  return blocked(
    'CertificateLife',
    `The certificates of ${first.name} live no longer than ${CERTIFICATE_FIELD}, so replacing Machines would never end. Lower that field, or lengthen the certificates' lifetime.`,
  );
}
