import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { portFor } from '../../../src/local/stack/ports.js';
import { startServer } from '../../../src/local/stack/server.js';
import { stackTools } from '../../../src/local/tools.js';
import { scratchDir } from '../stack.js';
import { etcdProgram } from '../workload/etcd.js';

export const EVERY_KEY = ['get', '', '--prefix', '--write-out=json'];

/** From what `EVERY_KEY` prints. Each has its value, revisions, version and whether it is leased. */
export function keysIn(printed: string) {
  const { header, kvs = [] } = JSON.parse(printed);
  const keys = kvs.map(({ key, lease, ...rest }) => ({ key: atob(key), ...rest, leased: Boolean(lease) }));
  return { revision: header.revision, keys };
}

/** What continuous backup promises to keep. */
export const durable = ({ key, leased }) => !leased && !key.startsWith('/registry/leases/');

/** Later releases have their offline commands in etcdutl. */
export function snapshotTool(bin: string) {
  return [join(dirname(etcdProgram(bin)), 'etcdutl')].find(existsSync) ?? join(bin, 'etcdctl');
}

/** Restores a snapshot with etcd's own tool, starts etcd on it, and reads every key with etcdctl. */
export async function restoredKeys(snapshot: string) {
  const [dir, bin] = [scratchDir(), await stackTools()];
  const etcd = etcdProgram(bin);
  const [client, peer] = [
    `http://127.0.0.1:${await portFor(dir, 'client')}`,
    `http://127.0.0.1:${await portFor(dir, 'peer')}`,
  ];
  const member = [
    `--data-dir=${join(dir, 'data')}`,
    '--name=one',
    `--initial-cluster=one=${peer}`,
    `--initial-advertise-peer-urls=${peer}`,
  ];
  const ctl = async (...args: string[]) =>
    (await execa(join(bin, 'etcdctl'), [`--endpoints=${client}`, ...args], { maxBuffer: 2 ** 28 })).stdout;
  try {
    await execa(snapshotTool(bin), ['snapshot', 'restore', snapshot, ...member]);
    const server = await startServer({
      name: 'The restored etcd',
      command: [
        etcd,
        ...member,
        `--listen-client-urls=${client}`,
        `--advertise-client-urls=${client}`,
        `--listen-peer-urls=${peer}`,
        '--heartbeat-interval=10',
        '--election-timeout=100',
      ],
      logPath: join(dir, 'etcd.log'),
      stopWith: 'SIGKILL',
      probe: () => ctl('get', 'health'),
    });
    try {
      const found = keysIn(await ctl(...EVERY_KEY));
      // A file that can only be read is not a database.
      await ctl('del', '', '--prefix');
      await ctl('compact', String(keysIn(await ctl(...EVERY_KEY)).revision), '--physical');
      await ctl('defrag');
      return found;
    } finally {
      await server.stop();
    }
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}
