// The change that the spec asks for, as a hold and a policy see it.

import { digest } from '../../objects/compare.js';
import { holdsInForce } from '../../rollout-policy/override.js';
import { progressOf } from '../../rollout-policy/turn.js';
import { CA_FIELD } from './ca.js';
import type { ControlPlaneState } from './model.js';
import { CERTIFICATE_FIELD, REQUEST_FIELD } from './up-to-date.js';

export const shortDigest = (...parts: unknown[]): string => digest(parts.join('\n')).slice(7, 19);

function isOutdatedOnlyIn(s: ControlPlaneState, fields: string[]): boolean {
  return s.outdated.every((replica) => s.upToDate.get(replica)?.outdated.every((field) => fields.includes(field)));
}

export function isRenewal(s: ControlPlaneState): boolean {
  return s.outdated.length > 0 && isOutdatedOnlyIn(s, [CERTIFICATE_FIELD, REQUEST_FIELD, CA_FIELD]);
}

/** A digest of the image that CoreDNS is to get, which needs no Machine. Empty when none is due, and undefined when that is not known. */
export function addOnChange(s: ControlPlaneState): string | undefined {
  const summary = addOnSummary(s);
  return summary && shortDigest(summary);
}

export function addOnSummary(s: ControlPlaneState): string | undefined {
  if (!s.workload.known) return undefined;
  // It would ride along with a rollout that needs no approval.
  if (isRenewal(s)) return '';
  const { tasks } = s.desired.workloadUpdates(s.workload.value, { moment: 'settled', stamp: s.stamp, changing: false });
  return tasks.find(({ name }) => name === 'updateCoreDns')?.summary ?? '';
}

/** Certificates are renewed under a hold. */
export function isHeld(s: ControlPlaneState): boolean {
  if (holdsInForce(s).length === 0) return false;
  return s.outdated.length > 0 ? !isOutdatedOnlyIn(s, [CERTIFICATE_FIELD]) : Boolean(addOnChange(s));
}

/** The policy has allowed the first Machine of the current change. */
export function hasBegun(s: ControlPlaneState): boolean {
  const stored = progressOf(s.plane);
  return Boolean(stored?.begun && stored.change === changeOf(s));
}

export function changeOf({ desired: { rolloutAfter = Infinity }, stamp, now }: ControlPlaneState): string {
  return shortDigest(stamp, rolloutAfter <= now && rolloutAfter);
}
