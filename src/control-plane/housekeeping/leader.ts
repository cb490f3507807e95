import { byRank } from '../../objects/compare.js';
import type { ControlPlaneState, Housekeeping, Replica } from '../model/model.js';
import { isAlive } from '../model/quorum.js';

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
  const [transferee] = s.replicas
    .filter((replica) => replica !== leader && replica.member && isAlive(replica.member) && !replica.member.isLearner)
    .sort((a, b) => byRank(rank(b), rank(a)));
  if (!transferee?.member) return [];
  const summary = `Move etcd's leadership from ${leader.name} to ${transferee.name}`;
  const call = { verb: 'moveLeader', memberId: transferee.member.id, via: leader.node.metadata.name } as const;
  return [{ name: 'moveLeader', summary, prerequisite: true, effects: [call] }];
}
