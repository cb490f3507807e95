import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, vi } from 'vitest';
import { type ClusterRestore, ClusterRestores } from '../../../src/api/restore.js';
import { Box } from '../../../src/local/box.js';
import { PACKAGE_ROOT } from '../../../src/package-root.js';
import { EVERY_KEY, keysIn } from '../backup/restored.js';
import { CLUSTER, type LiveCluster, SOON } from './cluster.js';
import { etcdSays, printedBy } from './etcdctl.js';

/** Resolves once continuous backup follows a verified snapshot. */
export async function backedUp(live: LiveCluster): Promise<void> {
  await live.kubectl('apply', '-f', join(PACKAGE_ROOT, 'examples', 'backup-policy.yaml'));
  await live.until('a backup and its changes', async () => {
    const { status } = JSON.parse(await live.kubectl('get', 'backupstatus', CLUSTER, '-o', 'json').catch(() => '{}'));
    return status?.last?.chain && status.last.chain === status.chain?.id && !status.running;
  });
}

/** Powers off so many hosts at once. */
export async function loseHosts(live: LiveCluster, count: number): Promise<{ lost: string[]; lastWrite: number }> {
  await live.keptEveryWrite();
  const lost = (await live.machineNames()).slice(-count);
  await live.local('power-off', ...lost);
  return { lost, lastWrite: live.writer.acknowledged.at(-1).at };
}

export async function restore(live: LiveCluster, ...flags: string[]) {
  return JSON.parse(await live.dev.run('quorate', 'restore', CLUSTER, '-o', 'json', ...flags));
}

/** The newest one, once it fits. */
export function restoreWhen(live: LiveCluster, what: string, fits: (restore: ClusterRestore) => unknown) {
  return live.until(what, async () => {
    const newest = (await live.dev.management.list(ClusterRestores)).at(-1);
    return newest?.status && (await fits(newest)) && newest;
  });
}

/** By etcd's own client: every member has the same keys and the same HashKV at one revision. */
export async function expectSameData(live: LiveCluster, members: number): Promise<void> {
  const { revision } = keysIn(await etcdSays(live.dir, ['get', 'health', '--write-out=json']));
  const found = await Promise.all(
    Box.all(live.dir)
      .filter(hasEtcd)
      .map(async (box) => {
        const { keys } = keysIn(await printedBy(box, [...EVERY_KEY, `--rev=${revision}`]));
        const [, hash] = (await printedBy(box, ['endpoint', 'hashkv', `--rev=${revision}`])).split(', ');
        return { keys, hash };
      }),
  );
  expect(found[0].keys.length).toBeGreaterThan(100);
  expect(found).toEqual(Array(members).fill(found[0]));
}

function hasEtcd(box: Box): boolean {
  return existsSync(join(box.disk, 'etc/kubernetes/manifests/etcd.yaml'));
}

/** How long before a moment the oldest lost write was acknowledged, in seconds. */
export async function lossBefore(live: LiveCluster, moment: number): Promise<number> {
  const lost = await vi.waitFor(() => live.writer.forgetLost(), SOON);
  return Math.max(0, ...lost.map((at) => (moment - at) / 1000));
}

/** Watches the disks for a moment at which a new etcd has begun while an old host is still there. */
export function watchForTwoClusters(live: LiveCluster): () => Promise<string[]> {
  const old = Box.all(live.dir).filter(hasEtcd);
  const overlaps = new Set<string>();
  let stopped = false;
  const watching = (async () => {
    for (; !stopped; await sleep(50)) {
      const started = Box.all(live.dir).some((box) => !old.some(({ id }) => id === box.id) && hasEtcd(box));
      for (const box of old) if (started && box.daemon.pid()) overlaps.add(box.id);
    }
  })();
  return async () => {
    stopped = true;
    await watching;
    return [...overlaps];
  };
}
