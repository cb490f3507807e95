// What holds a control plane's rollouts, and a person's word that one change goes all the same.
import type { KubeObject } from '../api/meta.js';
import { Annotation } from '../api/names.js';
import { Override, recordOf } from '../api/records.js';
import type { RolloutPolicy } from '../api/rollout-policy.js';
import type { Hold, Standing } from '../api/temporal/standing.js';
import { signatureOf, trailOf } from '../objects/audit.js';
import { holdKeys, holdsOf } from '../objects/hold.js';

export interface UnderPolicies {
  plane: KubeObject;
  /** Those that select it. */
  policies: RolloutPolicy[];
}

export function holdsOn({ plane, policies }: UnderPolicies): Hold[] {
  return [plane, ...policies].flatMap(holdsOf);
}

function identityOf({ policy = '', name = '', at = '', reason }: Hold): string {
  return [policy, name, at, reason].join('/');
}

/** A hold on a policy may be lifted before its control planes have seen it, and then only the trail shows it. */
function holdsEverOn(policy: RolloutPolicy): string[] {
  return trailOf(policy).flatMap(({ action, id }) => (action === 'hold' ? `${policy.metadata.name}/${id}` : []));
}

export function newOverride(subject: UnderPolicies): Override {
  const { uid = '', generation = 0 } = subject.plane.metadata;
  return { uid, generation, holds: [...holdsOn(subject).map(identityOf), ...subject.policies.flatMap(holdsEverOn)] };
}

/** Any edit of the spec ends an override, and so does a hold that is newer. */
export function isOverridden(subject: UnderPolicies): boolean {
  const override = recordOf(subject.plane, Annotation.override, Override);
  if (!override) return false;
  const { uid, generation, holds } = newOverride(subject);
  return (
    override.uid === uid && override.generation === generation && holds.every((hold) => override.holds.includes(hold))
  );
}

/** The holds that stop its rollout. */
export function holdsInForce(subject: UnderPolicies): Hold[] {
  return isOverridden(subject) ? [] : holdsOn(subject);
}

/** What people are shown of both. */
export function restraintsOf(subject: UnderPolicies): Pick<Standing, 'hold' | 'holds' | 'override'> {
  const entry = trailOf(subject.plane).findLast(({ action }) => action === 'override');
  return { ...holdKeys(holdsOn(subject)), override: isOverridden(subject) ? signatureOf(entry) : undefined };
}
