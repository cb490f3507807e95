import { type EtcdClient, EtcdError, GrpcCode } from './client.js';

/**
 * The IDs of etcd's members, when each of these clients serves a linearizable read, they are all that there are, and
 * no alarm is raised. Otherwise undefined, and `probeEtcd` can say why. It takes a fraction of that one's calls and
 * none of its metrics, so it suits a fleet that is mostly well. No decision rests on it.
 */
export async function pulseOf(clients: EtcdClient[]): Promise<string[] | undefined> {
  const [first] = clients;
  if (!first) return undefined;
  try {
    const [members, alarms] = await Promise.all([first.members(), first.alarms(), ...clients.map(serves)]);
    const well =
      alarms.length === 0 && members.length === clients.length && !members.some(({ isLearner }) => isLearner);
    return well ? members.map(({ id }) => id).sort() : undefined;
  } catch {
    return undefined;
  }
}

async function serves(client: EtcdClient): Promise<void> {
  await client.read().catch(async (error: unknown) => {
    // Upstream's in-memory etcd has no reads, and is as healthy as the leader that it follows.
    const unproven = error instanceof EtcdError && error.code === GrpcCode.unimplemented;
    if (!unproven || !(await client.status()).leaderId) throw error;
  });
}
