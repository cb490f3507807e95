import type { DatabaseSize } from '../../api/etcd.js';
import { type EtcdClient, EtcdError, GrpcCode, type ListedMember, Overdue } from './client.js';
import { Followers } from './followers.js';

/** After this many checks of every member, the leader's metrics are tried again. */
const WITHOUT_METRICS = 60;

/** Checks one cluster again and again. While all is well it asks only the leader, so that one connection stays open. */
export class Pulse {
  /** At the last check the leader answered, and had not heard from some follower. An election does not set it. */
  lostFollower = false;
  /** What the leader's metrics said at the last check, if they were read. */
  leaderSize?: { node: string; size?: DatabaseSize };
  /** The Node of the member that led at the last check. */
  private leader?: { node: string; followers: Followers };
  private metricsIn: number;
  /** At the last check, all was well and nothing explained that the leader's metrics did not show it. */
  private missedMetrics = false;

  constructor(
    hasMetrics: boolean,
    private readonly nodeOfMember = (name: string): string => name,
  ) {
    this.metricsIn = hasMetrics ? 0 : Infinity;
  }

  /** Answers as `quickHealthCheck` does. */
  async check(nodes: string[], dial: (node: string) => EtcdClient): Promise<string[] | undefined> {
    this.lostFollower = false;
    this.leaderSize = undefined;
    if (this.metricsIn > 0) {
      this.metricsIn--;
      return quickHealthCheck(nodes.map(dial));
    }
    const wasKnown = this.leader !== undefined;
    const missedBefore = this.missedMetrics;
    this.missedMetrics = false;
    let wasSlow = false;
    const ids = await this.askLeader(nodes, dial).catch((error: unknown) => {
      wasSlow = error instanceof Overdue;
    });
    if (ids) return ids;
    const agreed = await quickHealthCheck(nodes.map(dial));
    if (agreed) this.leader = undefined;
    this.missedMetrics = agreed !== undefined && !wasKnown && !wasSlow;
    // Once may be a refused or broken tunnel, and asking every member takes three times as many.
    if (this.missedMetrics && missedBefore) this.metricsIn = WITHOUT_METRICS;
    return agreed;
  }

  private async askLeader(nodes: string[], dial: (node: string) => EtcdClient): Promise<string[] | undefined> {
    const known = this.leader && nodes.includes(this.leader.node) ? this.leader : undefined;
    const node = known?.node ?? (await this.findLeader(dial(nodes[0] ?? '')));
    if (!node || !nodes.includes(node)) return undefined;
    const client = dial(node);
    // Listing alarms goes through Raft, and so shows a quorum.
    const [alarms, members, traffic] = await Promise.all([client.alarms(), client.members(), client.traffic()]);
    const { memberId, leads, size } = traffic;
    this.leaderSize = { node, size };
    this.leader = known ?? { node, followers: new Followers() };
    const heard = leads ? await this.leader.followers.heard(traffic, client) : [];
    this.lostFollower = leads && !members.every(({ id }) => id === memberId || heard.includes(id));
    const well = leads && !this.lostFollower && alarms.length === 0 && !members.some(({ isLearner }) => isLearner);
    return well && members.length === nodes.length ? members.map(({ id }) => id).sort() : undefined;
  }

  private async findLeader(client: EtcdClient): Promise<string | undefined> {
    const [{ leaderId }, members] = await Promise.all([client.status(), client.members()]);
    const leader = members.find(({ id }) => id === leaderId);
    return leader && this.nodeOfMember(leader.name);
  }
}

/**
 * The IDs of etcd's members, when each of these clients serves a linearizable read, they all list each other and nobody else, and
 * no alarm is raised. Otherwise undefined, and `probeEtcd` can say why. It takes a fraction of that one's calls and
 * none of its metrics, so it suits a mostly healthy fleet. No decision depends on it.
 */
export async function quickHealthCheck(clients: EtcdClient[]): Promise<string[] | undefined> {
  const [first] = clients;
  if (!first) return undefined;
  try {
    const [alarms, ...lists] = await Promise.all([first.alarms(), ...clients.map(membersServedBy)]);
    const [ids, ...others] = lists.map((members) => members.map(({ id }) => id).sort());
    const agreed = others.every((theirs) => theirs.join() === ids?.join());
    const well = alarms.length === 0 && !lists.flat().some(({ isLearner }) => isLearner);
    return well && agreed && ids?.length === clients.length ? ids : undefined;
  } catch {
    return undefined;
  }
}

async function membersServedBy(client: EtcdClient): Promise<ListedMember[]> {
  await client.read().catch(async (error: unknown) => {
    // Upstream's in-memory etcd has no reads, and is as healthy as the leader that it follows.
    const unproven = error instanceof EtcdError && error.code === GrpcCode.unimplemented;
    if (!unproven || !(await client.status()).leaderId) throw error;
  });
  return client.members();
}
