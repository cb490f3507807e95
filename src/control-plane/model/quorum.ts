import type { EtcdReport, Member } from '../../api/etcd.js';

export function votersOf({ members }: EtcdReport): Member[] {
  return members.filter((member) => !member.isLearner);
}

/** Healthy, or unreachable but known to be connected. Unknown alone is never a vote. */
export function isRunning({ health, connected }: Member): boolean {
  return health === 'healthy' || (health === 'unknown' && connected === true);
}

export function isCorrupt({ alarms }: Member): boolean {
  return alarms?.includes('CORRUPT') ?? false;
}

/** A corrupt member still votes, but the cluster cannot go on with its data. */
export function isAlive(member: Member): boolean {
  return isRunning(member) && !isCorrupt(member);
}

/** It is unreachable, and its peers report nothing about it. */
export function isStateUnknown({ health, connected }: Member): boolean {
  return health === 'unknown' && connected === undefined;
}

/** A healthy member has answered a linearizable read, which takes a quorum. */
export function hasQuorum({ leaderId, members }: EtcdReport): boolean {
  return Boolean(leaderId) && members.some(({ health }) => health === 'healthy');
}

export interface Tally {
  alive: number;
  voters: number;
  quorate: boolean;
}

/** The votes once `without` has left, and `deadJoiners` more voters have joined and died. */
export function tally(
  etcd: EtcdReport,
  { without, deadJoiners = 0 }: { without?: Member; deadJoiners?: number } = {},
): Tally {
  const staying = votersOf(etcd).filter((voter) => voter.id !== without?.id);
  const alive = staying.filter(isAlive).length;
  const voters = staying.length + deadJoiners;
  return { alive, voters, quorate: alive > voters / 2 };
}

export function labelOf(member: Member): string {
  return member.name || `${member.id} (never started)`;
}
