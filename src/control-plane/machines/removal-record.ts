// A virtual IP may stay on a Machine whose member has been removed, and then the endpoint is dead until its host is
// destroyed. So what is known of the removal is kept on the Machine, where it can be read without the endpoint.
import type { EtcdReport } from '../../api/etcd.js';
import { Annotation } from '../../api/names.js';
import { Removal, recordOf } from '../../api/records.js';
import { isFuture } from '../../objects/clock.js';
import { conditionOf, isFalse, timestamp } from '../../objects/conditions.js';
import type { Unknown } from '../../objects/last-known.js';
import { blocked, type Next } from '../../objects/step.js';
import { isReleased } from '../model/assess.js';
import { MEMBER_HEALTHY, needsRemediation } from '../model/health.js';
import { hostOutage } from '../model/infrastructure.js';
import type { ControlPlaneState, Replica } from '../model/model.js';
import { isAlive, isRunning, isStateUnknown, tally } from '../model/quorum.js';

/** An outage that begins later than this has another cause, and the count of survivors is good for no longer. */
const RECENT_MS = 2 * 60_000;

/** The joins that may still add a voter, which may then die. */
export function pendingVoters(s: ControlPlaneState, except: Replica): number {
  return s.joining.filter((other) => other !== except && (other.member?.isLearner ?? true)).length;
}

/** Undefined where the removal would not end the Machine's join: for a learner, and for a dead member that may be its host's earlier one. */
export function removalOf(s: ControlPlaneState, etcd: EtcdReport, replica: Replica): Removal | undefined {
  const { member, joined, olderNode } = replica;
  if (!member || member.isLearner) return undefined;
  if (!isRunning(member) && !isStateUnknown(member) && !joined && olderNode) return undefined;
  const survivors = s.replicas
    .filter((other) => other !== replica && other.member && !other.member.isLearner && isAlive(other.member))
    .map(({ name }) => name);
  const { voters } = tally(etcd, { deadJoiners: pendingVoters(s, replica) });
  return { memberId: member.id, at: timestamp(s.now), survivors, voters };
}

/** 0 without a record. */
export function removedAt({ now }: ControlPlaneState, { machine }: Replica): number {
  const at = Date.parse(recordOf(machine, Annotation.memberRemoval, Removal)?.at ?? '');
  return isFuture(at, now) ? 0 : at || 0;
}

function heldRemovals(s: ControlPlaneState): [Replica, Removal][] {
  return s.replicas.flatMap((replica): [Replica, Removal][] => {
    const removal =
      replica.deleting && !isReleased(s, replica) && recordOf(replica.machine, Annotation.memberRemoval, Removal);
    return removal ? [[replica, removal]] : [];
  });
}

function release({ name }: Replica, why: string): Next {
  return { action: 'releaseMachine', machine: name, reason: `Release ${name}: ${why}.` };
}

/** It needs no read. An etcd that has been restored may list the member again, though. */
export function releaseRemoved(s: ControlPlaneState): Next | undefined {
  const [replica] = heldRemovals(s).find(([{ member }, { confirmed }]) => confirmed && !member) ?? [];
  return replica && release(replica, 'it has no etcd member');
}

/** The reply was lost, or RKE2's servers were asked, and then the cluster became unreachable. The member may still have its vote. */
export function afterLostReply(s: ControlPlaneState, { since }: Unknown): Next | undefined {
  // An endpoint that answers is not stuck on the Machine that leaves.
  if (s.workload.known || s.now - since < s.grace.connectionMs || s.otherCluster) return undefined;
  const [replica, removal] = heldRemovals(s).find(([, { at }]) => Math.abs(since - Date.parse(at)) < RECENT_MS) ?? [];
  if (!replica || !removal) return undefined;
  const survivors = s.replicas.filter((other) => {
    const health = conditionOf(other.machine, MEMBER_HEALTHY);
    const failed = health?.status === 'False' && health.reason !== 'Deleting';
    return (
      removal.survivors.includes(other.name) &&
      !failed &&
      !isFalse(other.machine, 'NodeReady') &&
      !needsRemediation(other) &&
      !hostOutage(s, other) &&
      !isReleased(s, other)
    );
  });
  if (survivors.length > removal.voters / 2 && s.now - since < s.grace.connectionMs + RECENT_MS)
    return release(
      replica,
      `the cluster has not answered since its etcd member was to be removed, and ${survivors.length} of ${removal.voters} voters keep quorum either way`,
    );
  return blocked(
    'RemovalUnconfirmed',
    `The cluster has not answered since the etcd member of ${replica.name} was to be removed, and etcd may still need its vote. If it holds the endpoint's virtual IP, power its host off and keep its disk. If the cluster still does not answer, bring back every host; without quorum even then, restore etcd from a backup.`,
    { poll: true },
  );
}
