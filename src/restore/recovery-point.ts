import { createHash } from 'node:crypto';
import type { FileHandle } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { z } from 'zod';
import { Secret } from '../api/core.js';
import type { RestoreSpec } from '../api/restore.js';
import { catalogue } from '../backup/catalogue.js';
import { type Replayed, replay } from '../backup/changes/replay.js';
import { chooseBackup } from '../backup/choose.js';
import { build, inspect, REVISION_BUMP } from '../backup/database.js';
import { FILES, type Manifest } from '../backup/format.js';
import type { Repository } from '../backup/repository.js';
import { contentOf, openSpool } from '../backup/spool.js';
import { Meter } from '../clients/kube/limits.js';
import { contentsOf, etcdMinorOf, staleData } from './contents.js';
import type { Origin } from './refusals.js';
import { startRevisions, storedBytes, uploadKey } from './staging.js';

const MAX_SECRETS_BYTES = 8 * 2 ** 20;

export type Wanted = Pick<RestoreSpec, 'backup' | 'withChanges' | 'at' | 'upload' | 'withoutWebhooks'>;

export interface Built extends Origin {
  time?: string;
  revision: number;
  startRevision: number;
  /** The CAs and keys that were backed up with it. */
  secrets: Secret[];
}

export function originOf({ timeline, kubernetesVersion, etcdVersion, publicKeys }: Manifest): Origin {
  const etcdMinor = etcdVersion.split('.', 2).join('.');
  return { clusterUid: timeline.split('.')[0], kubernetesVersion, etcdMinor, publicKeys };
}

/** Changes that cannot be used are never dropped silently: the person names the earlier time. */
export async function changesAfter(repository: Repository, backup: Manifest, wanted: Wanted): Promise<Replayed> {
  if (!wanted.withChanges && !wanted.at)
    return { changes: new Map(), revision: backup.revision, until: backup.takenAt };
  const replayed = await replay(repository, backup, wanted.at ? Date.parse(wanted.at) : undefined);
  const { problem, until } = replayed;
  if (problem && !(Date.parse(until) >= Date.parse(wanted.at ?? '')))
    throw new Error(`the changes after ${until} cannot be used: ${problem}. To go without them, add --at ${until}`);
  return replayed;
}

/**
 * Writes the database that a seed starts from. `seen` is the highest revision that the caller knows the cluster to have
 * had, and `local` a file to use in place of the upload.
 */
export async function buildDatabase(
  repository: Repository,
  wanted: Wanted,
  target: FileHandle,
  { seen = 0, local, signal }: { seen?: number; local?: FileHandle; signal: AbortSignal },
): Promise<Built> {
  const entries = await catalogue(repository);
  const at = wanted.at ? Date.parse(wanted.at) : undefined;
  const backup = wanted.upload ? undefined : chooseBackup(repository.origin.cluster, entries, { ...wanted, at });
  const snapshot = local ?? (await openSpool());
  try {
    const [key, expected] = backup
      ? [repository.backupFolder(backup) + FILES.snapshot, backup.snapshot]
      : [uploadKey(repository, wanted.upload?.sha256 ?? ''), wanted.upload];
    if (!local && !backup && (await storedBytes(repository, key)) === undefined)
      throw new Error('the uploaded file is not in the store. Run quorate restore --from-file again');
    if (!local) for await (const chunk of repository.read(key, expected)) await snapshot.writeFile(chunk);
    const { changes, revision, until } = backup
      ? await changesAfter(repository, backup, wanted)
      : { changes: new Map(), revision: await inspect(snapshot, signal), until: undefined };
    // Clients may have seen any history of this cluster, and that of an earlier restore too.
    const others = [
      ...entries.flatMap(({ manifest }) => manifest?.revision ?? []),
      ...(await startRevisions(repository)),
    ];
    const highest = Math.max(revision, seen, ...others);
    await build(snapshot, changes, highest, target, { leftOut: staleData(wanted.withoutWebhooks), signal });
    signal.throwIfAborted();
    return {
      etcdMinor: await etcdMinorOf(snapshot),
      ...(await contentsOf(target)),
      ...(backup && originOf(backup)),
      time: until,
      revision,
      startRevision: highest + REVISION_BUMP,
      secrets: backup ? await secretsOf(repository, backup) : [],
    };
  } catch (error) {
    if (!(error instanceof Error && 'code' in error && error.code === 'ENOSPC')) throw error;
    throw new Error(
      `${tmpdir()} has no room for two copies of the database. Give that folder more room, or set TMPDIR`,
    );
  } finally {
    if (!local) await snapshot.close();
  }
}

async function secretsOf(repository: Repository, backup: Manifest): Promise<Secret[]> {
  const file = repository.read(repository.backupFolder(backup) + FILES.secrets, backup.secrets);
  const list = JSON.parse(String(await new Meter(FILES.secrets, MAX_SECRETS_BYTES).read(file)));
  return z.object({ items: z.array(Secret) }).parse(list).items;
}

export async function measure(file: FileHandle): Promise<{ bytes: number; sha256: string }> {
  const hash = createHash('sha256');
  let bytes = 0;
  for await (const chunk of contentOf(file)) {
    hash.update(chunk);
    bytes += chunk.length;
  }
  return { bytes, sha256: hash.digest('hex') };
}
