import { join } from 'node:path';
import { Box } from '../../../src/local/box.js';
import { onHost } from '../../../src/local/host.js';
import { kubernetesTools } from '../../../src/local/tools.js';

// etcd's own word, by its own client on the cluster's network. It shares no code with Quorate's probe, and needs no
// API server. `dir` is the folder of a `quorate dev` that has one cluster.

interface Member {
  id: string;
  /** Empty until the member has started once. */
  name: string;
  address: string;
  isLearner: boolean;
}

/** As a member that has a quorum behind it lists them. Undefined when none has. */
export function etcdMembers(dir: string): Promise<Member[] | undefined> {
  return Promise.any(Box.all(dir).map(membersSeenBy)).catch(() => undefined);
}

/** The name of the machine whose member leads. */
export function etcdLeader(dir: string): Promise<string | undefined> {
  const claims = Box.all(dir).map(async (box) => {
    const [[, , , , isLeader]] = await etcdctl(box, 'endpoint', 'status');
    if (isLeader !== 'true') throw new Error('a follower');
    return box.made().name;
  });
  return Promise.any(claims).catch(() => undefined);
}

/** Has the leader hand over to another voter. */
export async function moveEtcdLeader(dir: string): Promise<void> {
  const leader = await etcdLeader(dir);
  const box = Box.all(dir).find((one) => one.made().name === leader);
  const successor = (await etcdMembers(dir))?.find(({ name }) => name !== leader);
  await etcdctl(box, 'move-leader', successor.id);
}

/** The names of the machines whose members answer a linearizable read, sorted. */
export async function etcdServers(dir: string): Promise<string[]> {
  const reads = await Promise.allSettled(Box.all(dir).map((box) => read(box).then(() => box.made().name)));
  return reads.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : [])).sort();
}

async function membersSeenBy(box: Box): Promise<Member[]> {
  // The list is the member's own, and the read makes it catch up first.
  await read(box);
  return (await etcdctl(box, 'member', 'list')).map(([id, , name, peerUrl, , isLearner]) => ({
    id,
    name,
    address: new URL(peerUrl).hostname,
    isLearner: isLearner === 'true',
  }));
}

function read(box: Box) {
  return etcdctl(box, 'get', 'health');
}

async function etcdctl(box: Box, ...args: string[]): Promise<string[][]> {
  return (await printedBy(box, args)).split('\n').map((line) => line.split(', '));
}

/** What the first member to take this command prints. */
export function etcdSays(dir: string, args: string[]): Promise<string> {
  return Promise.any(Box.all(dir).map((box) => printedBy(box, args)));
}

export async function printedBy(box: Box, args: string[]): Promise<string> {
  const { address, version, hub } = box.made();
  const pki = join(box.disk, 'etc/kubernetes/pki/etcd');
  const { stdout } = await onHost('nsenter', [
    ...hub.enterCommand(),
    join(await kubernetesTools(version), 'etcdctl'),
    `--endpoints=https://${address}:2379`,
    `--cacert=${pki}/ca.crt`,
    `--cert=${pki}/healthcheck-client.crt`,
    `--key=${pki}/healthcheck-client.key`,
    ...args,
  ]);
  return stdout;
}
