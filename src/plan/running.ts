import { Annotation } from '../api/names.js';
import { hasAnnotation } from '../api/objects.js';
import type { Replica } from '../observe/observation.js';
import { addMachine } from './add-machine.js';
import { timestamp } from './conditions.js';
import { joinEndsAt, joinStage } from './join.js';
import type { Unknown } from './last-known.js';
import { paced } from './pacing.js';
import { hasQuorum, tally } from './quorum.js';
import { awaitVerdict, hasDeadVoter, repair } from './remediation.js';
import { finishDeletions } from './remove-machine.js';
import { rollOut } from './rollout.js';
import { dropUnwanted, scaleDown } from './scale-down.js';
import type { Situation } from './situation.js';
import { blocked, isChange, type Next, NOTHING, wait } from './step.js';
import { removeOrphan, unaccounted } from './strays.js';
import { topologyGate } from './topology.js';
import { invalidSpec } from './validity.js';

/** The next step for a cluster that holds data. The order of these rules is the safety argument. */
export function nextWhileRunning(s: Situation): Next {
  // 1. Without a fresh view of a quorum, nothing is changed.
  if (!s.workload.known) return unreachable(s, 'The workload cluster', s.workload);
  if (s.etcd && !s.etcd.known) return unreachable(s, 'etcd', s.etcd);
  if (s.etcd && !hasQuorum(s.etcd.value)) {
    const { alive, voters } = tally(s.etcd.value);
    const reason = `etcd has no quorum: ${alive} of ${voters} voters are known to be alive. Bring hosts back, or restore etcd from a backup. Nothing is destroyed meanwhile.`;
    return blocked('NoQuorum', reason, { poll: true });
  }

  // 2. What has begun to leave goes first. A deletion that is held yields, since only a repair can free it.
  const departure = finishDeletions(s);
  if (departure && (isChange(departure.next) || departure.next.code === 'MemberRemoval')) return departure.next;
  const orphan = removeOrphan(s);
  if (orphan) return orphan;
  if (departure && !departure.held) return departure.next;

  // 3. etcd adds nobody while a voter is disconnected, so a dead voter has to leave before its replacement can join.
  const dead = s.active.filter(hasDeadVoter);
  const joiners = s.active.filter((replica) => s.joining.includes(replica));
  const repairs = [repair(s, dead), repair(s, joiners), dropUnwanted(s)].filter((step) => step !== undefined);
  const urgent = repairs.find(isChange) ?? repairs[0];
  if (urgent) return urgent;

  // 4. Unknown or unhealthy is no reason to remove.
  if (dead[0]) return awaitVerdict(s, dead[0]);

  // A server that stays for those who join through it leaves before anything else is begun.
  if (departure?.next.code === 'JoinAddress') return departure.next;

  // A pending join is the one membership change in flight.
  if (s.joining[0]) return awaitJoin(s, s.joining[0]);
  const stray = unaccounted(s);
  if (stray) return stray;

  // 5. Every voter is connected, so the missing Machine is added even if another one is unhealthy.
  const { replicas } = s.blueprint;
  const repairing = repair(s, s.active);
  const deadLeaver = s.replicas.some(hasDeadVoter);
  if (s.active.length < replicas && !deadLeaver) {
    // An even number of voters tolerates no more failures than one fewer would.
    const degraded = hasAnnotation(s.plane, Annotation.remediationInProgress) || (s.etcd && s.active.length % 2 === 0);
    const adding =
      (degraded ? undefined : topologyGate(s)) ?? addMachine(s, `there are ${s.active.length} of ${replicas}`);
    // Beside a deletion that is held, only a marked Machine can make room.
    return adding.code === 'NoRoom' && repairing && isChange(repairing) ? repairing : adding;
  }

  if (repairing && isChange(repairing)) return repairing;
  if (departure) return departure.next;
  const planned = unreadHosts(s) ?? paced(s, rollOut(s)) ?? scaleDown(s);
  const change = planned && (topologyGate(s) ?? planned);
  return (change && isChange(change) ? change : (repairing ?? change)) ?? invalidSpec(s) ?? NOTHING;
}

/** Which Machine goes next depends on which are outdated. */
function unreadHosts({ unsure, unread }: Situation): Next | undefined {
  if (unsure.length === 0) return undefined;
  const causes = unread.map(({ kind, error }) => `${kind} could not be read: ${error}`).join('; ');
  return wait('HostsUnread', `${causes}. Check the provider, and Quorate's permission to read its kinds.`, {
    poll: true,
  });
}

function unreachable(s: Situation, what: string, { cause, since }: Unknown): Next {
  const down = `${what} has not answered since ${timestamp(since)}: ${cause}.`;
  if (s.now - since >= s.grace.conditionsMs)
    return blocked(
      'Unreachable',
      `${down} Check the endpoint, the hosts and etcd's quorum. Nothing is destroyed meanwhile.`,
      { poll: true },
    );
  return {
    ...wait('Unreachable', `${down} Status is as last observed.`, { poll: true }),
    quiet: s.now - since < s.grace.connectionMs,
  };
}

function awaitJoin(s: Situation, replica: Replica): Next {
  const obstacle = replica.machine.spec.bootstrap.dataSecretName ? undefined : s.distro.joinObstacle?.(s);
  const advice = obstacle ?? 'If it never does, read its boot log and delete that Machine.';
  return wait('Join', `Waiting for ${replica.name} to join: ${joinStage(replica)}. ${advice}`, {
    until: joinEndsAt(s, replica),
    // Every other stage ends with a change that is watched. An obstacle may end with time.
    poll: Boolean(obstacle ?? replica.node ?? replica.member),
  });
}
