import type { EtcdReport } from '../api/etcd.js';
import { HookPrefix } from '../api/names.js';
import type { Replica } from '../observe/observation.js';
import { conditionOf, timestamp } from './conditions.js';
import { servesApi } from './health.js';
import { JOIN_SETTLES_MS, joinEndsAt, joinStage } from './join.js';
import { isAlive, labelOf, tally } from './quorum.js';
import { reliedOn } from './reliance.js';
import { isReleased, type Situation } from './situation.js';
import { blocked, isChange, listed, type Next, wait } from './step.js';

/** How long a distribution's servers are given to remove a member that they were asked to. It is a dead voter meanwhile. */
const ANSWER_MS = 10_000;

/** What the cluster would lose with this Machine, or undefined when it can be spared. */
export function costOfLosing(s: Situation, replica: Replica): string | undefined {
  const others = s.replicas.filter((other) => other !== replica && !isReleased(s, other));
  const { member } = replica;
  if (s.etcd?.known && member && !member.isLearner) {
    // A pending join may still become a voter, and then die.
    const deadJoiners = s.joining.filter((other) => other !== replica && (other.member?.isLearner ?? true)).length;
    const { alive, voters, quorate } = tally(s.etcd.value, { without: member, deadJoiners });
    if (voters === deadJoiners) return 'it has the only etcd member';
    if (!quorate) return `etcd would lose quorum, with ${alive} of ${voters} voters alive`;
  }
  if (others.length === 0) return 'it is the only Machine';
  const losesApi = servesApi(s, replica) && !others.some((other) => servesApi(s, other));
  return losesApi ? 'no other Machine has a healthy API server' : undefined;
}

/** The one place that asks for a Machine of a running cluster to be deleted. */
export function deleteMachine(s: Situation, replica: Replica, why: string): Next {
  const cost = costOfLosing(s, replica);
  if (cost)
    return blocked(
      'RemovalUnsafe',
      `${replica.name} should go (${why}), but ${cost}. Repair or add another Machine first.`,
      {
        poll: true,
      },
    );
  return { action: 'deleteMachine', machine: replica.name, reason: `Delete ${replica.name}: ${why}.` };
}

export interface Departure {
  next: Next;
  /** Every deletion waits for more survivors, so repair and scale-up have to go on. */
  held: boolean;
}

/** Takes deleted Machines out one at a time: drain, others' hooks, the member, our hook, the host. */
export function finishDeletions(s: Situation): Departure | undefined {
  const leaving = s.replicas.filter(({ deleting }) => deleting).sort((a, b) => deletedAt(a) - deletedAt(b));
  const released = leaving.find((replica) => isReleased(s, replica));
  // A removal that the servers have been asked for is the one membership change in flight.
  const asked = leaving.find(
    (replica) => replica.member && replica.node && s.distro.memberRemoval?.request(replica.node) && !holdOn(s, replica),
  );
  const first = released ?? asked;
  const departures = (first ? [first] : leaving).map((replica) => departure(s, replica));
  return departures.find(({ next }) => isChange(next)) ?? departures.find(({ held }) => !held) ?? departures[0];
}

export function deletedAt({ machine }: Replica): number {
  return Date.parse(machine.metadata.deletionTimestamp ?? '');
}

function departure(s: Situation, replica: Replica): Departure {
  const { name, member } = replica;
  const going = (next: Next): Departure => ({ next, held: false });
  const released = isReleased(s, replica);
  if (released && !member)
    return going(wait('HostDeletion', `Waiting for ${name} to go. If it lingers, its Deleting condition says why.`));

  const before = released ? undefined : beforeOurHook(s, replica);
  if (before) return going(before);

  const hold = holdOn(s, replica);
  if (hold) return { next: hold, held: true };
  const needed = released ? undefined : reliedOn(s, replica);
  if (needed) return { next: needed, held: true };

  if (member && s.etcd?.known) {
    const { alive, voters } = tally(s.etcd.value, { without: member });
    const reason = `Remove etcd member ${labelOf(member)} (${alive} of ${voters} voters alive afterwards).`;
    return going(
      throughNode(s, s.etcd.value, replica, { action: 'removeMember', machine: name, memberId: member.id, reason }),
    );
  }

  return going(
    mayStillJoin(s, replica) ?? {
      action: 'releaseMachine',
      machine: name,
      reason: `Release ${name}: it has no etcd member.`,
    },
  );
}

/** Why a deleted Machine has to stay until something else has changed. */
function holdOn(s: Situation, replica: Replica): Next | undefined {
  const { name, member } = replica;
  const cost = costOfLosing(s, replica);
  if (cost) {
    const reason = `${name} is being deleted, but is held: ${cost}. It goes once other Machines can take over.`;
    return blocked('DeletionHeld', reason, { poll: true });
  }
  // Removing a dead voter only helps, and a join cannot finish before that is done.
  const joiner = s.joining.find((other) => other !== replica);
  if (!(member && joiner && !member.isLearner && isAlive(member))) return undefined;
  const reason = `${name} leaves etcd once ${joiner.name} has joined: one membership change at a time.`;
  return wait('OneAtATime', reason, { poll: true });
}

/**
 * Where the servers remove members themselves, they are asked first, and only etcd's own list says that it is done.
 * The request stops the leaver's etcd at once, perhaps before its member is removed, so the others need quorum without it.
 */
function throughNode(s: Situation, etcd: EtcdReport, { name, node, member }: Replica, removal: Next): Next {
  const { memberRemoval } = s.distro;
  // A Node names its member only once that votes.
  if (!memberRemoval || !node || member?.isLearner) return removal;
  const request = memberRemoval.request(node);
  if (!request) {
    const bearable = tally(etcd, { without: member, deadJoiners: 1 + s.joining.length }).quorate;
    return bearable ? { ...removal, request: memberRemoval.ask(node, s.now) } : removal;
  }
  const until = request.askedAt + ANSWER_MS;
  if (request.answered || s.now >= until)
    return { ...removal, reason: `${removal.reason} The servers were asked to, but etcd still lists it.` };
  const reason = `Waiting for the servers to remove the etcd member of ${name}. At ${timestamp(until)} Quorate does so itself.`;
  return wait('MemberRemoval', reason, { until, poll: true });
}

/** A kubelet loses its API server when its member leaves, so the drain and other parties' hooks come first. */
export function beforeOurHook({ distro }: Situation, { name, machine }: Replica): Next | undefined {
  const deleting = conditionOf(machine, 'Deleting');
  if (deleting?.status !== 'True' || deleting.reason !== 'WaitingForPreTerminateHook') {
    const stage = deleting?.status === 'True' ? ` (${deleting.reason})` : '';
    return wait('Drain', `Waiting for ${name} to drain${stage}. If it lingers, its Deleting condition says why.`);
  }
  const hooks = Object.keys(machine.metadata.annotations ?? {}).filter(
    (annotation) => annotation.startsWith(HookPrefix.preTerminate) && annotation !== distro.hook,
  );
  if (hooks.length === 0) return undefined;
  return wait('OtherHooks', `Waiting for ${listed(hooks)} on ${name}. Whoever set a hook has to remove it.`);
}

/** A join may add and promote a member after our last read. Destroying its host then leaves a dead voter. */
function mayStillJoin(s: Situation, replica: Replica): Next | undefined {
  if (!s.etcd?.known) return undefined;
  const unexplained = s.strayMembers.find(({ member, node }) => !node && isAlive(member));
  if (unexplained)
    return blocked(
      'UnknownMember',
      `${replica.name} is held: etcd member ${labelOf(unexplained.member)} matches no Machine by name or address, and may be its own. Remove that member with etcdctl if it is.`,
      { poll: true },
    );
  if (!s.joining.includes(replica) || tally(s.etcd.value, { deadJoiners: s.joining.length }).quorate) return undefined;
  const until = joinEndsAt(s, replica);
  const held = `${replica.name} is being deleted but may still join etcd (${joinStage(replica)}), and a dead voter would cost quorum.`;
  const wayOut = `Deleting its ${replica.machine.spec.infrastructureRef.kind} ends the wait, and is safe once the host is known to be off.`;
  if (s.distro.joinToken) {
    const limit = until === Infinity ? 'its token has been revoked for a while' : timestamp(until);
    return wait('JoinInFlight', `${held} It is held until it has joined, or until ${limit}. ${wayOut}`, {
      until,
      poll: true,
    });
  }
  const reason = `${held} Its token cannot be revoked, so it is held until it has joined. ${wayOut}`;
  const overdueAt = deletedAt(replica) + JOIN_SETTLES_MS;
  return s.now < overdueAt
    ? wait('JoinInFlight', reason, { until: overdueAt, poll: true })
    : blocked('JoinInFlight', reason, { poll: true });
}
