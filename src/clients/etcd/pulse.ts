import { type EtcdClient, EtcdError, GrpcCode, type ListedMember } from './client.js';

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
