import type { EtcdReport, Member } from '../../api/etcd.js';
import { isFuture } from '../../objects/clock.js';
import { isTrue, timestamp } from '../../objects/conditions.js';
import { blocked, isChange, kubectlDelete, type Next, wait } from '../../objects/step.js';
import { alarm } from '../model/alarms.js';
import { allowedSpec, type MachineSpec } from '../model/allowed-spec.js';
import { isReleased } from '../model/assess.js';
import { missingCredentials } from '../model/credentials.js';
import { servesApi } from '../model/health.js';
import { awaitUpdate, isUpdating } from '../model/in-place.js';
import { awaitsHost } from '../model/infrastructure.js';
import { JOIN_SETTLES_MS, joinEndsAt, joinStage } from '../model/join.js';
import { mayServeApi } from '../model/kubelet-restart.js';
import type { ControlPlaneState, Replica } from '../model/model.js';
import { isAlive, isRunning, isStateUnknown, labelOf, tally, votersOf } from '../model/quorum.js';
import { keepLastProved } from '../model/restore.js';
import { memberThatMayBeItsOwn } from '../model/unclaimed.js';
import { joinAdvice } from './await-join.js';
import { awaitHostDeletion, beforeOurHook, deletedAt } from './drain.js';
import { joinAddressInUse } from './join-address.js';
import { pendingVoters, removalOf, removedAt } from './removal-record.js';
import { cannotMake } from './replacement.js';

/** A drain or a host that takes longer than this no longer holds up repairs. */
const SLOW_MS = 2 * 60_000;

/** How long a distribution's servers are given to remove a member that they were asked to. It is a dead voter meanwhile. */
const ANSWER_MS = 10_000;

/** What the cluster would lose with this Machine, or undefined when it can be spared. */
export function costOfLosing(s: ControlPlaneState, replica: Replica, member = replica.member): string | undefined {
  const others = s.replicas.filter((other) => other !== replica && !isReleased(s, other));
  if (s.etcd?.known && member && !member.isLearner) {
    const deadJoiners = pendingVoters(s, replica);
    const { alive, voters, quorate } = tally(s.etcd.value, { without: member, deadJoiners });
    if (voters === deadJoiners) return 'it has the only etcd member';
    if (!quorate) return `etcd would lose quorum, with ${alive} of ${voters} voters alive`;
    // To remove a voter that is known to be down costs nothing, whatever becomes of the others.
    const updating = others.filter((other) => isUpdating(other) && other.member && isAlive(other.member));
    if ((isRunning(member) || isStateUnknown(member)) && alive - updating.length <= voters / 2)
      return `etcd would lose quorum while ${updating[0]?.name} is updated in place`;
  }
  if (others.length === 0) return 'it is the only Machine';
  // After a move, every Machine is younger than its Node. Within a minute that Node shows whether it is alive.
  if (!s.etcd && isTrue(replica.oldNode, 'Ready')) return 'it is not yet known whether it serves the API';
  const losesApi = mayServeApi(s, replica) && !others.some((other) => servesApi(s, other) && !isUpdating(other));
  return losesApi ? 'no other Machine has a healthy API server' : undefined;
}

/** A live voter is given up only if it is surplus, or its replacement can be made. */
function irreplaceable(s: ControlPlaneState, replica: Replica, member?: Member, spec?: MachineSpec): Next | undefined {
  const { node, name } = replica;
  // Without metrics, an unreachable member is as good as its Node.
  const serves = s.etcd
    ? member && !member.isLearner && (isAlive(member) || (isStateUnknown(member) && isTrue(node, 'Ready')))
    : mayServeApi(s, replica);
  const others = s.active.filter((other) => other !== replica);
  const suffice = (some: Replica[]): boolean => some.length >= s.desired.replicas;
  if (!serves || suffice(others.filter((other) => !s.joining.includes(other)))) return undefined;
  // A replacement that has been made still has to join.
  const obstacle = suffice(others) ? (missingCredentials(s) ?? alarm(s)) : cannotMake(s, spec ?? allowedSpec(s));
  return obstacle && { ...obstacle, reason: `${name} stays until it can be replaced. ${obstacle.reason}` };
}

/** The one place that asks for a Machine of a running cluster to be deleted. `spec` is its replacement's, in a rollout. */
export function deleteMachine(s: ControlPlaneState, replica: Replica, why: string, spec?: MachineSpec): Next {
  // A join may have ended before anything ties its member to the Machine.
  const member = replica.member ?? memberThatMayBeItsOwn(s, replica)?.member;
  const cost = costOfLosing(s, replica, member);
  if (cost)
    return blocked(
      'RemovalUnsafe',
      `${replica.name} should go (${why}), but ${cost}. ${s.replicas.length > 1 ? 'Repair or replace another Machine first.' : `To have a successor join before it goes, run: ${kubectlDelete(replica.machine)}`}`,
      { poll: true },
    );
  return (
    irreplaceable(s, replica, member, spec) ?? {
      action: 'deleteMachine',
      machine: replica.name,
      reason: `Delete ${replica.name}: ${why}.`,
    }
  );
}

export interface PendingRemoval {
  next: Next;
  /** Every deletion waits for more survivors, so repair and scale-up have to go on. */
  held: boolean;
  /** From when it is taking so long that repairs go on beside it. */
  slowAt?: number;
}

/** Takes deleted Machines out one at a time: drain, others' hooks, the member, our hook, the host. */
export function finishDeletions(s: ControlPlaneState): PendingRemoval | undefined {
  const leaving = s.replicas.filter(({ deleting }) => deleting).sort((a, b) => deletedAt(a) - deletedAt(b));
  const released = leaving.filter((replica) => isReleased(s, replica));
  // A host that is slow to go must not keep another Machine's dead voter in etcd.
  const going = released.find((replica) => replica.member || s.now < slowAt(s, replica));
  // A removal that the servers have been asked for is the one membership change in flight.
  const asked = leaving.find(
    (replica) => replica.member && replica.node && s.distro.memberRemoval?.request(replica.node) && !holdOn(s, replica),
  );
  const first = going ?? asked;
  const due = leaving.filter(({ member }) => released.length === 0 || !member || !isAlive(member));
  const departures = (first ? [first] : due).map((replica) => departure(s, replica));
  return departures.find(({ next }) => isChange(next)) ?? departures.find(({ held }) => !held) ?? departures[0];
}

/** A deletion that was held has its time again once its member has left. */
function slowAt(s: ControlPlaneState, replica: Replica): number {
  return Math.max(deletedAt(replica), removedAt(s, replica)) + SLOW_MS;
}

function departure(s: ControlPlaneState, replica: Replica): PendingRemoval {
  const { name, member } = replica;
  const going = (next: Next): PendingRemoval => ({ next, held: false });
  const released = isReleased(s, replica);
  const others = released ? (member ? undefined : awaitHostDeletion(replica)) : beforeOurHook(s, replica);
  if (others) return { next: others, held: false, slowAt: slowAt(s, replica) };

  const hold = holdOn(s, replica);
  if (hold) return { next: hold, held: true };
  const needed = released ? undefined : joinAddressInUse(s, replica);
  if (needed) return { next: needed, held: true };

  const joining = mayStillJoin(s, replica);
  // A server whose token cannot be revoked would only add its learner again.
  const persists = joining && member?.isLearner && !s.distro.joinToken && !released;
  if (member && s.etcd?.known && !persists) {
    const { alive, voters } = tally(s.etcd.value, { without: member });
    const reason = `Remove etcd member ${labelOf(member)} (${alive} of ${voters} voters alive afterwards).`;
    const removal = removalOf(s, s.etcd.value, replica);
    const step: Next = { action: 'removeMember', machine: name, memberId: member.id, removal, reason };
    return going(throughNode(s, s.etcd.value, replica, step));
  }

  if (joining) return { next: joining, held: false, slowAt: slowAt(s, replica) };
  return going({ action: 'releaseMachine', machine: name, reason: `Release ${name}: it has no etcd member.` });
}

/** Why a deleted Machine has to stay until something else has changed. */
function holdOn(s: ControlPlaneState, replica: Replica): Next | undefined {
  const { name, member } = replica;
  const cost = costOfLosing(s, replica);
  if (cost) {
    const updating = s.active.find(isUpdating);
    if (updating) return awaitUpdate(s, updating, ` ${name} is being deleted, and is held until then.`);
    const reason = `${name} is being deleted, but is held: ${cost}. It goes once other Machines can take over, so repair or replace those.`;
    return blocked('DeletionHeld', reason, { poll: true });
  }
  // Removing a dead voter only helps, and a join cannot finish before that is done.
  const votes = member !== undefined && !member.isLearner && isAlive(member);
  // One that has no host may be waiting for this very one. It has been counted as a dead voter above.
  const joiner = s.joining.find((other) => other !== replica && (other.deleting || !awaitsHost(s, other)));
  if (votes && joiner) {
    const reason = `${name} leaves etcd once ${joiner.name} has joined: one membership change at a time. ${joinAdvice(s, joiner)}`;
    return wait('OneAtATime', reason, { poll: true });
  }
  // Its host goes whatever Quorate does.
  if (isReleased(s, replica)) return undefined;
  const obstacle = irreplaceable(s, replica, member) ?? keepLastProved(s, replica);
  if (obstacle || !votes || !isShortOfVoters(s)) return obstacle;
  return wait('Successor', `${name} leaves etcd once a successor has joined, since another voter is missing already.`, {
    poll: true,
  });
}

export function isShortOfVoters({ etcd, desired }: ControlPlaneState): boolean {
  return etcd?.known === true && votersOf(etcd.value).length < desired.replicas;
}

/**
 * Where the servers remove members themselves, they are asked first, and only etcd's own list says that it is done.
 * The request stops that Machine's etcd at once, perhaps before its member is removed, so the others need quorum without it.
 */
function throughNode(s: ControlPlaneState, etcd: EtcdReport, { name, node, member }: Replica, removal: Next): Next {
  const { memberRemoval } = s.distro;
  // A Node names its member only once that votes.
  if (!memberRemoval || !node || member?.isLearner) return removal;
  const request = memberRemoval.request(node);
  if (!request) {
    // The request is a write, which an alarm would refuse.
    const tolerable = tally(etcd, { without: member, deadJoiners: 1 + s.joining.length }).quorate && !alarm(s);
    return tolerable ? { ...removal, request: memberRemoval.ask(node, s.now) } : removal;
  }
  const until = request.askedAt + ANSWER_MS;
  if (request.answered || s.now >= until || isFuture(request.askedAt, s.now))
    return { ...removal, reason: `${removal.reason} The servers were asked to, but etcd still lists it.` };
  const reason = `Waiting for the servers to remove the etcd member of ${name}. At ${timestamp(until)} Quorate does so itself.`;
  return wait('MemberRemoval', reason, { until, poll: true });
}

/** A join may add and promote a member after our last read. Destroying its host then leaves a dead voter. */
function mayStillJoin(s: ControlPlaneState, replica: Replica): Next | undefined {
  if (!s.etcd?.known) return undefined;
  const unexplained = memberThatMayBeItsOwn(s, replica);
  if (unexplained)
    return blocked(
      'UnknownMember',
      `${replica.name} is held: etcd member ${labelOf(unexplained.member)} matches no Machine by name or address, and may be its own. If it is, give its Node the Machine's provider ID, or remove that member with etcdctl.`,
      { poll: true },
    );
  if (!s.joining.includes(replica) || tally(s.etcd.value, { deadJoiners: s.joining.length }).quorate) return undefined;
  const until = joinEndsAt(s, replica);
  const held = `${replica.name} is being deleted but may still join etcd (${joinStage(s, replica)}), and a dead voter would cost quorum.`;
  const workaround = `Deleting its ${replica.machine.spec.infrastructureRef.kind} ends the wait, and is safe once the host is known to be off.`;
  if (s.distro.joinToken) {
    const limit = until === Infinity ? 'its token has been revoked for a while' : timestamp(until);
    return wait('JoinInFlight', `${held} It is held until it has joined, or until ${limit}. ${workaround}`, {
      until,
      poll: true,
    });
  }
  const reason = `${held} Its token cannot be revoked, so it is held until it has joined. ${workaround}`;
  const overdueAt = deletedAt(replica) + JOIN_SETTLES_MS;
  return s.now < overdueAt
    ? wait('JoinInFlight', reason, { until: overdueAt, poll: true })
    : blocked('JoinInFlight', reason, { poll: true });
}
