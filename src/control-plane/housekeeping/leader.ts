import { byRank } from '../../objects/compare.js';
import type { ControlPlaneState, Housekeeping, Replica } from '../model/model.js';
import { isAlive, labelOf } from '../model/quorum.js';

/** Losing the leader would cost an election. One that is unreachable cannot be told to step down. */
export function moveLeaderFrom(s: ControlPlaneState, memberId: string | undefined): Housekeeping[] {
  if (!s.etcd?.known || s.etcd.value.leaderId !== memberId) return [];
  const leader = s.replicas.find(({ member }) => member && member.id === memberId);
  if (!leader?.node || leader.member?.health !== 'healthy') return [];
  const rank = (replica: Replica): number[] => [
    Number(replica.member?.health === 'healthy'),
    Number(!replica.deleting),
    Number(!s.outdated.includes(replica)),
    replica.createdAt,
  ];
  // While a management cluster is being restored, the other voters may have no Machine yet.
  const transferee = [
    ...s.replicas.filter((replica) => replica !== leader).sort((a, b) => byRank(rank(b), rank(a))),
    ...s.unmatchedMembers.map(({ member }) => ({ name: labelOf(member), member })),
  ].find(({ member }) => member && isAlive(member) && !member.isLearner);
  if (!transferee?.member) return [];
  const summary = `Move etcd's leadership from ${leader.name} to ${transferee.name}`;
  const call = { verb: 'moveLeader', memberId: transferee.member.id, via: leader.node.metadata.name } as const;
  return [{ name: 'moveLeader', summary, prerequisite: true, effects: [call] }];
}
