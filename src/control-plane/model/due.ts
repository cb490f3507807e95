// What makes operations due. It goes by the management cluster where it can, so that a failed read ends no operation.

import { isFalse, isTrue } from '../../objects/conditions.js';
import { hasDeadVoter, isBrieflyUnread, MEMBER_HEALTHY, needsRemediation } from './health.js';
import { isUpdating } from './in-place.js';
import { mayBeMarkedForRestart, mayBeRestarting } from './kubelet-restart.js';
import type { ControlPlaneState, Replica } from './model.js';

export function needsRepair(s: ControlPlaneState, replica: Replica): boolean {
  if (replica.deleting) return needsRemediation(replica);
  return (
    (needsRemediation(replica) && !mayBeMarkedForRestart(s, replica)) ||
    (hasDeadVoter(replica) && !isUpdating(replica) && !mayBeRestarting(s, replica) && !mayBeWell(s, replica))
  );
}

/** A read that fails starts no repair, and ends none. */
function mayBeWell(s: ControlPlaneState, replica: Replica): boolean {
  return isBrieflyUnread(s, replica) && !isFalse(replica.machine, MEMBER_HEALTHY);
}

/** With those that are being deleted. */
export function outdatedMachines(s: ControlPlaneState): Replica[] {
  return s.replicas.filter((replica) => s.upToDate.get(replica)?.outdated.length);
}

export function needsRollout(s: ControlPlaneState): boolean {
  return outdatedMachines(s).length > 0 || (s.unsure.length > 0 && isTrue(s.plane, 'RollingOut'));
}

/** While etcd cannot be read, every young Machine lacks a member. */
export function knownJoiners(s: ControlPlaneState): Replica[] {
  return s.joining.filter(({ pods }) => s.etcd?.known !== false || !pods.etcd);
}

export function isGrowing(s: ControlPlaneState): boolean {
  return s.active.length < s.desired.replicas || knownJoiners(s).length > 0;
}

/** The one that is being worked on, after so many are done. */
export function machineProgress({ desired }: ControlPlaneState, done: number): string {
  return `Machine ${Math.min(Math.max(done, 0) + 1, desired.replicas)} of ${desired.replicas}`;
}
