import { Annotation } from '../api/names.js';
import { hasAnnotation } from '../api/objects.js';
import { isChange, type Next, wait } from '../objects/step.js';
import { addMachine } from './machines/add.js';
import { awaitJoin } from './machines/await-join.js';
import { awaitRemainingHealth } from './machines/preflight.js';
import { releaseRemoved } from './machines/removal-record.js';
import { type Departure, finishDeletions, isShortOfVoters } from './machines/remove.js';
import { topologyGate } from './machines/topology.js';
import { withoutQuorum } from './machines/unreachable.js';
import { alarm } from './model/alarms.js';
import { missingCredentials } from './model/credentials.js';
import { hasDeadVoter } from './model/health.js';
import type { ControlPlaneState } from './model/model.js';
import { unsettled } from './model/settled.js';
import { invalidSpec } from './model/validity.js';
import { removeOrphan, unaccounted } from './operations/orphans.js';
import { paced, pacedAddOn } from './operations/pacing/pacing.js';
import { awaitHealthCheck, repair } from './operations/remediation.js';
import { rollOut } from './operations/rollout.js';
import { dropUnwanted, scaleDown } from './operations/scale-down.js';

/** The next step for a cluster that holds data. The order of these rules is the safety argument. */
export function nextWhileRunning(s: ControlPlaneState): Next {
  // 0. A Machine whose member is known to be gone may be the very reason that nothing answers.
  const removed = releaseRemoved(s);
  if (removed) return removed;

  // 1. Without a fresh view of a quorum, nothing is changed.
  const lost = withoutQuorum(s);
  if (lost) return lost;

  // 2. What has begun to leave goes first. A deletion that is held yields, since only a repair can free it.
  const departure = finishDeletions(s);
  if (departure && (isChange(departure.next) || departure.next.code === 'MemberRemoval')) return departure.next;
  const orphan = removeOrphan(s);
  if (orphan) return orphan;
  const next =
    departure && !departure.held ? besideDeparture(s, departure) : (restoreSize(s, departure) ?? atSize(s, departure));
  // No wait ends while the cluster takes no writes, and no join while a CA cannot be used.
  return isChange(next) ? next : (alarm(s) ?? (next.code === 'Join' ? missingCredentials(s) : undefined) ?? next);
}

/** A drain can be stuck for good, and meanwhile a dead voter has to go and a missing one has to come. */
function besideDeparture(s: ControlPlaneState, departure: Departure): Next {
  const { next, slowAt = Infinity } = departure;
  if (s.now < slowAt) return { ...next, until: Math.min(next.until ?? Infinity, slowAt) };
  const step = restoreSize(s, departure);
  return step && isChange(step) && (step.action !== 'createMachine' || isShortOfVoters(s)) ? step : next;
}

function restoreSize(s: ControlPlaneState, departure: Departure | undefined): Next | undefined {
  // 3. etcd adds nobody while a voter is disconnected, so a dead voter has to leave before its replacement can join.
  const dead = s.active.filter(hasDeadVoter);
  const joiners = s.active.filter((replica) => s.joining.includes(replica));
  const repairs = [repair(s, dead), repair(s, joiners), dropUnwanted(s)].filter((step) => step !== undefined);
  const urgent = repairs.find(isChange) ?? repairs[0];
  if (urgent) return urgent;

  // 4. Unknown or unhealthy is no reason to remove.
  if (dead[0]) return awaitHealthCheck(s, dead[0]);

  // A server that stays for those who join through it leaves before anything else is begun.
  if (departure?.next.code === 'JoinAddress') return departure.next;

  // A pending join is the one membership change in flight.
  if (s.joining[0]) return awaitJoin(s, s.joining[0]);
  const unmatched = unaccounted(s);
  if (unmatched) return unmatched;

  // 5. Every voter is connected, so the missing Machine is added even if another one is unhealthy.
  const { replicas } = s.desired;
  if (s.active.length >= replicas || s.replicas.some(hasDeadVoter)) return undefined;
  // An even number of voters tolerates no more failures than one fewer would.
  const degraded =
    hasAnnotation(s.plane, Annotation.remediationInProgress) || departure || (s.etcd && s.active.length % 2 === 0);
  const adding =
    (degraded ? undefined : topologyGate(s)) ?? addMachine(s, `there are ${s.active.length} of ${replicas}`);
  // Beside a deletion that is held, only a marked Machine can make room.
  const repairing = adding.code === 'NoRoom' ? repair(s, s.active) : undefined;
  return repairing && isChange(repairing) ? repairing : adding;
}

function atSize(s: ControlPlaneState, departure: Departure | undefined): Next {
  const repairing = repair(s, s.active);
  if (repairing && isChange(repairing)) return repairing;
  // The Machine that would be the successor has no vote, so that one is the trouble.
  if (departure) return (departure.next.code === 'Successor' && awaitRemainingHealth(s)) || departure.next;
  const planned = unreadHosts(s) ?? paced(s, rollOut(s)) ?? scaleDown(s);
  const change = planned && (topologyGate(s) ?? planned);
  const due = change && isChange(change) ? change : (repairing ?? change);
  return due ?? missingCredentials(s) ?? invalidSpec(s) ?? unsettled(s) ?? pacedAddOn(s);
}

/** Which Machine goes next depends on which are outdated. */
function unreadHosts({ unsure, unread }: ControlPlaneState): Next | undefined {
  if (unsure.length === 0) return undefined;
  const causes = unread.map(({ kind, error }) => `${kind} could not be read: ${error}`).join('; ');
  return wait('HostsUnread', `${causes}. Check the provider, and Quorate's permission to read its kinds.`, {
    poll: true,
  });
}
