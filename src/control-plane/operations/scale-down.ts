import { isChange, type Next } from '../../objects/step.js';
import { deletedAt } from '../machines/drain.js';
import { nextToLeave } from '../machines/placement.js';
import { awaitRemainingHealth, rolloutRefusal, whyItLeaves } from '../machines/preflight.js';
import { deleteMachine } from '../machines/remove.js';
import { allowedSpec, isMadeFrom } from '../model/allowed-spec.js';
import { hasDeadVoter } from '../model/health.js';
import { isUpdating } from '../model/in-place.js';
import { isBroken } from '../model/kubelet-restart.js';
import type { ControlPlaneState } from '../model/model.js';
import type { Operation } from '../model/operation.js';
import { isStateUnknown } from '../model/quorum.js';
import { invalidSpec } from '../model/validity.js';

export const scaleDown: Operation = {
  name: 'scaleDown',
  condition: 'ScalingDown',
  // A Machine that was made after another was deleted is its replacement, and no surplus.
  due: ({ replicas, active, desired }) =>
    replicas.length > desired.replicas &&
    !replicas.some((departing) => active.some(({ createdAt }) => createdAt >= deletedAt(departing))),
  cause: ({ desired }) => `spec.replicas is ${desired.replicas}`,
  progress: ({ replicas, desired }) => `${replicas.length} Machines, down to ${desired.replicas}`,
  next: removeSurplus,
};

function removeSurplus(s: ControlPlaneState): Next | undefined {
  const departing = nextToLeave(s);
  if (s.active.length <= s.desired.replicas || !departing) return undefined;
  // Losing a Machine that is unhealthy anyway does not need the others to be healthy, only quorum.
  const refusal = invalidSpec(s) ?? (isBroken(s, departing) ? undefined : awaitRemainingHealth(s, departing));
  return refusal ?? deleteMachine(s, departing, whyItLeaves(s, departing));
}

/**
 * A Machine that the spec no longer wants is not waited for, whether it is still joining or has died.
 * Otherwise a bad change would hold up its own correction.
 */
export function dropUnwanted(s: ControlPlaneState): Next | undefined {
  if (s.unsure.length > 0) return undefined;
  const surplus = s.active.length > s.desired.replicas;
  const unwanted = s.active.filter((replica) => {
    if (isUpdating(replica)) return false;
    const outdated = s.outdated.includes(replica);
    if (s.joining.includes(replica) && outdated) {
      // While a change has to wait, its replacement would be made as it was.
      const spec = allowedSpec(s);
      return !rolloutRefusal(s) && (surplus || !spec.sibling || !isMadeFrom(s, replica, spec));
    }
    // A failed read alone must not bring a deletion forward.
    const died = hasDeadVoter(replica) && !(replica.member && isStateUnknown(replica.member));
    const stuck = s.joining.includes(replica) || died;
    return (
      stuck && surplus && (outdated || s.outdated.length === 0) && replica === nextToLeave(s) && !rolloutRefusal(s)
    );
  });
  return unwanted.map((replica) => deleteMachine(s, replica, whyItLeaves(s, replica))).find(isChange);
}
