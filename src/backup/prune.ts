// All that is ever deleted from a store. None of it reaches an earlier cluster of the same name.

import { Readable } from 'node:stream';
import type { Retention } from '../api/backup.js';
import { listed } from '../api/text.js';
import { SKEW_MS } from '../objects/clock.js';
import { AT_ONCE, catalogue, type Folder, foldersIn, timelinesIn } from './catalogue.js';
import { FILES, ID, isSameCluster, type Manifest, rangeOf, timeOf } from './format.js';
import type { Repository } from './repository.js';
import { retained } from './retention.js';

type Own = Pick<Manifest, 'timeline' | 'id'>;

async function ownTimelines(repository: Repository, { timeline }: Own): Promise<string[]> {
  return (await timelinesIn(repository)).filter((other) => isSameCluster(timeline, other));
}

/** Removes what this attempt and earlier ones have left unfinished. A later one may be at work. */
export async function clearUnfinished(repository: Repository, attempt: Own): Promise<void> {
  const { bucket, root } = repository;
  const folders = await foldersIn(repository, await ownTimelines(repository, attempt));
  const unfinished = folders.filter(({ files, id }) => !files.has(FILES.manifest) && id <= attempt.id);
  // MinIO lists open uploads only by their whole key.
  for (const prefix of [...unfinished.map((folder) => repository.backupFolder(folder) + FILES.snapshot), root])
    for (const upload of await bucket.openUploads(prefix)) {
      const [timeline = '', , id = ''] = upload.Key.slice(root.length).split('/');
      const isOurs = upload.Key.startsWith(root) && isSameCluster(attempt.timeline, timeline) && ID.test(id);
      if (isOurs && id <= attempt.id) await bucket.abort(upload);
    }
  for (const folder of unfinished) await remove(repository, folder);
}

/** Without its manifest a backup is no longer listed, so that goes first. */
async function remove(repository: Repository, folder: Folder): Promise<void> {
  for (const name of Object.values(FILES))
    if (folder.files.has(name)) await repository.bucket.delete(repository.backupFolder(folder) + name);
}

/** Call once `newest` is verified. `liveChain` is still being written. Resolves with what is wrong with the backups that stay. */
export async function prune(
  repository: Repository,
  newest: Own,
  retention: Retention | undefined,
  liveChain: string | undefined,
): Promise<string | undefined> {
  const timelines = await ownTimelines(repository, newest);
  const entries = await catalogue(repository, timelines);
  const verified = entries.flatMap(({ manifest, problem }) => (manifest && !problem ? manifest : []));
  const made = verified.find(({ id }) => id === newest.id);
  if (!made) throw new Error(`the store does not list backup ${newest.id} as it was written`);
  // By a clock that was ahead, others may seem newer.
  const among = (some: Manifest[]) => retained([...some.filter((one) => one !== made), made], retention);
  // One that has changed may be a good copy, so it stays as long as it would have. It takes no verified one's place.
  const choices = [among(verified), among(entries.flatMap(({ manifest }) => manifest ?? []))];
  const expired = entries.filter(({ manifest }) => manifest && !choices.some(({ kept }) => kept.has(manifest)));
  for (const entry of expired) await remove(repository, entry);

  for (const timeline of timelines)
    for (const chain of await repository.bucket.folders(`${repository.root}${timeline}/changes/`)) {
      const users = choices.flatMap(({ latest }) => latest.filter((backup) => backup.chain === chain));
      const mayBeLive = chain === liveChain || chain > newest.id;
      // Another key's backups stay for good, and their manifests cannot say which chain is theirs.
      // A chain and its first backup begin within moments, and may take their IDs from different clocks.
      const since = Date.parse(timeOf(chain)) - SKEW_MS;
      const mayBeOthers = entries.some(
        (entry) => !entry.manifest && entry.timeline === timeline && Date.parse(timeOf(entry.id)) > since,
      );
      if (!ID.test(chain) || (users.length === 0 && (mayBeLive || mayBeOthers))) continue;
      const upTo = Math.min(...users.map(({ revision }) => revision));
      const keys = Readable.from(segmentsUpTo(repository, repository.chainFolder(timeline, chain), upTo));
      await keys.map((key: string) => repository.bucket.delete(key), AT_ONCE).toArray();
    }

  const doubtful = entries.filter((entry) => entry.problem && !expired.includes(entry)).reverse();
  return (
    doubtful[0] &&
    `Not verified: ${listed(doubtful.map(({ id }) => id))}. In ${doubtful[0].id}, ${doubtful[0].problem}.`
  );
}

async function* segmentsUpTo({ bucket }: Repository, folder: string, revision: number): AsyncGenerator<string> {
  for await (const { Key } of bucket.list(folder)) {
    const range = rangeOf(Key);
    if (range && range.first > revision) return;
    if (range && range.last <= revision) yield Key;
  }
}
