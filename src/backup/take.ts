import { createHash } from 'node:crypto';
import type { Chain, RunningBackup } from '../api/backup.js';
import type { Secret } from '../api/core.js';
import { foldersIn } from './catalogue.js';
import { inspect } from './database.js';
import { FILES, FORMAT, type Manifest, type StoredFile } from './format.js';
import type { Repository } from './repository.js';
import { publicKeysIn } from './secrets.js';
import type { Source } from './source.js';
import { contentOf, openSpool, spoolSnapshot } from './spool.js';

export interface Order extends Pick<Manifest, 'id' | 'reason' | 'controlPlane' | 'kubernetesVersion'> {
  secrets: Secret[];
  /** As it stood before the source was opened. */
  chain?: Chain;
}

export type Progress = (phase: RunningBackup['phase'], share?: number) => void;

/** Takes a snapshot, stores it, and reads it back. Only then does it write the manifest, which makes it a backup. */
export async function takeBackup(
  repository: Repository,
  { etcd, timeline, etcdVersion }: Source,
  { secrets, chain, ...order }: Order,
  signal: AbortSignal,
  progress: Progress,
): Promise<Manifest> {
  const { bucket } = repository;
  const folder = repository.backupFolder({ timeline, id: order.id });
  const spool = await openSpool();
  try {
    const { takenAt, ...snapshot } = await spoolSnapshot(etcd, spool, signal, (share) => progress('Snapshot', share));
    etcd.close();
    progress('Upload');
    const revision = await inspect(spool, signal);
    const list = Buffer.from(JSON.stringify({ apiVersion: 'v1', kind: 'List', items: secrets }));
    await bucket.upload(folder + FILES.secrets, repository.encoded(list));
    const content = contentOf(spool, (bytes) => progress('Upload', bytes / snapshot.bytes));
    await bucket.upload(folder + FILES.snapshot, repository.encoded(content));

    progress('Verify');
    const listed = (await foldersIn(repository, [timeline])).find(({ id }) => id === order.id)?.files;
    const verify = async (name: string, plain: Pick<StoredFile, 'bytes' | 'sha256'>): Promise<StoredFile> => {
      const stored = listed?.get(name);
      if (!stored) throw new Error(`the store took ${name}, but does not list it`);
      let read = 0;
      for await (const { length } of repository.read(folder + name, plain)) {
        read += length;
        progress('Verify', read / snapshot.bytes);
      }
      return { ...plain, storedBytes: stored.Size, etag: stored.ETag };
    };
    // A chain that is ahead of this snapshot is of a history that has since been rolled back.
    const isFollowed =
      chain?.timeline === timeline && chain.destination === repository.digest && chain.revision <= revision;
    const manifest: Manifest = {
      format: FORMAT,
      ...repository.origin,
      timeline,
      ...order,
      takenAt: new Date(takenAt).toISOString(),
      revision,
      chain: isFollowed ? chain.id : undefined,
      etcdVersion,
      publicKeys: publicKeysIn(secrets),
      secrets: await verify(FILES.secrets, {
        bytes: list.length,
        sha256: createHash('sha256').update(list).digest('hex'),
      }),
      snapshot: await verify(FILES.snapshot, snapshot),
      verifiedAt: new Date().toISOString(),
    };
    await bucket.put(folder + FILES.manifest, repository.keys.sign(manifest));
    return manifest;
  } finally {
    await spool.close();
  }
}
