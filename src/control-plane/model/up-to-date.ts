import type { ControlPlane } from '../../api/control-plane.js';
import type { ContractReference, KubeObject } from '../../api/meta.js';
import { Annotation } from '../../api/names.js';
import { annotationOf, hasAnnotation } from '../../api/objects.js';
import { digest, type FieldChange, valueChanges } from '../../objects/compare.js';
import { isFalse } from '../../objects/conditions.js';
import { CA_FIELD, isOfEarlierPhase } from './ca.js';
import { UPDATE_FIELD } from './in-place.js';
import { isHostUnread } from './join.js';
import type { Observation, Replica, UpToDateResult } from './model.js';

export const CERTIFICATE_FIELD = 'spec.rollout.before.certificatesExpiryDays';

export const REQUEST_FIELD = `metadata.annotations[${Annotation.replace}]`;

/** Names, and no time: the list is finite and no replacement is on it, so the rollout ends whatever the clocks say. */
export function requestedOf(plane: KubeObject): string[] {
  return annotationOf(plane, Annotation.replace)?.match(/[^\s,]+/g) ?? [];
}

export function groupKindOf(plane: ControlPlane): string {
  const { kind, apiGroup } = plane.spec.machineTemplate.spec.infrastructureRef;
  return `${kind}.${apiGroup}`;
}

/** The template that a provider's object was cloned from. */
export function templateOf(host: KubeObject): ContractReference | undefined {
  const name = annotationOf(host, Annotation.clonedFromName);
  const [kind, ...group] = annotationOf(host, Annotation.clonedFromGroupKind)?.split('.') ?? [];
  return name && kind && group.length > 0 ? { apiGroup: group.join('.'), kind, name } : undefined;
}

/** A hash of everything that a new Machine is made from. */
export function stampOf({ plane, desired }: Pick<Observation, 'plane' | 'desired'>): string {
  const template = plane.spec.machineTemplate.spec.infrastructureRef.name;
  return digest([desired.version, groupKindOf(plane), template, desired.bootstrapDigest].join('\n')).slice(7, 39);
}

export function checkUpToDate(o: Observation, replica: Replica, stamp: string): UpToDateResult {
  const { desired, now } = o;
  const different = specDifferences(o, replica).map(({ field }) => field);
  // A replacement would be altered in the same way, so a matching stamp is what ends a rollout.
  const stamped = [replica.machine, replica.config, replica.host].some(
    (object) => object && annotationOf(object, Annotation.stamp) === stamp,
  );
  const outdated = stamped ? [] : [...different];
  const { rolloutAfter = Infinity } = desired;
  if (replica.createdAt < rolloutAfter && rolloutAfter <= now) outdated.push('spec.rollout.after');
  if (renewalAt(o, replica) <= now) outdated.push(CERTIFICATE_FIELD);
  if (requestedOf(o.plane).includes(replica.name)) outdated.push(REQUEST_FIELD);
  if (isOfEarlierPhase(o.plane, replica.machine)) outdated.push(CA_FIELD);
  if (replica.update) outdated.push(UPDATE_FIELD);
  // Its host and its config go before it does, and take the evidence with them.
  const stripped = replica.deleting && !stamped && !(replica.config && replica.host);
  if ((stripped || hasStaleParts(replica, stamp)) && outdated.length === 0 && isFalse(replica.machine, 'UpToDate'))
    outdated.push('spec');
  const unsure = !stamped && outdated.length === 0 && isHostUnread(o, replica);
  const drift = stamped && !replica.update && !hasAnnotation(replica.machine, Annotation.seed) ? different : [];
  return { outdated, changed: stamped ? [] : different, drift, unsure };
}

/** A cache may still hold a config or a host as it was before an in-place update, which a revert then matches. */
function hasStaleParts({ machine, config, host }: Replica, stamp: string): boolean {
  const own = annotationOf(machine, Annotation.stamp) ?? stamp;
  return own !== stamp && [config, host].some((part) => part && annotationOf(part, Annotation.stamp) !== own);
}

/** Upstream's comparison, in which an object or an annotation that is missing counts as a match. */
export function specDifferences({ plane, desired }: Observation, { machine, config, host }: Replica): FieldChange[] {
  const reference = 'spec.machineTemplate.spec.infrastructureRef';
  const name = host && annotationOf(host, Annotation.clonedFromName);
  const groupKind = host && annotationOf(host, Annotation.clonedFromGroupKind);
  const cloned = name !== undefined && groupKind !== undefined;
  return [
    ...desired.machineDifferences(machine),
    ...(cloned ? valueChanges(plane.spec.machineTemplate.spec.infrastructureRef.name, name, `${reference}.name`) : []),
    ...(cloned ? valueChanges(groupKindOf(plane), groupKind, `${reference}.kind`) : []),
    ...(config ? desired.bootstrapDifferences(config) : []),
  ];
}

export function expiryOf({ machine }: Replica): number {
  return Date.parse(machine.status?.certificatesExpiryDate ?? '') || Infinity;
}

/** Infinity while no renewal is asked for, or the expiry is not known. */
export function renewalAt({ desired: { renewalWindowMs } }: Observation, replica: Replica): number {
  return renewalWindowMs === undefined ? Infinity : expiryOf(replica) - renewalWindowMs;
}

/** Its certificates were due for renewal when they were issued, and a replacement's would be too. */
export function isShortLived(o: Observation, replica: Replica): boolean {
  // A restore makes a Machine look new, but not its Node.
  const createdAt = Math.min(replica.createdAt, Date.parse(replica.node?.metadata.creationTimestamp ?? '') || Infinity);
  return renewalAt(o, replica) <= createdAt;
}
