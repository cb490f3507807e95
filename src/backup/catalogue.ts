// The bucket is the only list of backups, so that a new management cluster finds them all.

import { Readable } from 'node:stream';
import { TooLarge } from '../clients/kube/limits.js';
import type { ObjectInfo } from '../clients/s3/answers.js';
import { FILES, FORMAT, ID, Manifest, TIMELINE } from './format.js';
import type { Repository } from './repository.js';

const MAX_MANIFEST_BYTES = 2 ** 20;
export const AT_ONCE = { concurrency: 8 };

export interface Folder {
  timeline: string;
  id: string;
  files: Map<string, ObjectInfo>;
}

/** A backup is verified if it has no problem. */
export interface Entry extends Folder {
  /** Absent unless it is authentic. */
  manifest?: Manifest;
  problem?: string;
}

export async function timelinesIn({ bucket, root }: Repository): Promise<string[]> {
  return (await bucket.folders(root)).filter((name) => TIMELINE.test(name));
}

/** Oldest first, and with those that were never finished. */
export async function foldersIn(repository: Repository, timelines: string[]): Promise<Folder[]> {
  const folders = new Map<string, Folder>();
  for (const timeline of timelines) {
    const prefix = `${repository.root}${timeline}/snapshots/`;
    for await (const object of repository.bucket.list(prefix)) {
      const [id = '', name = '', ...deeper] = object.Key.slice(prefix.length).split('/');
      if (!ID.test(id) || !Object.values(FILES).includes(name) || deeper.length > 0) continue;
      const folder = folders.get(`${id} ${timeline}`) ?? { timeline, id, files: new Map() };
      folders.set(`${id} ${timeline}`, folder);
      folder.files.set(name, object);
    }
  }
  return [...folders.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
}

/** Oldest first. A manifest is written only after its files have been read back. */
export async function catalogue(repository: Repository, timelines?: string[]): Promise<Entry[]> {
  const folders = await foldersIn(repository, timelines ?? (await timelinesIn(repository)));
  const finished = Readable.from(folders.filter(({ files }) => files.has(FILES.manifest)));
  const entries: Entry[] = await finished.map((folder: Folder) => entryOf(repository, folder), AT_ONCE).toArray();
  return entries;
}

async function entryOf(repository: Repository, folder: Folder): Promise<Entry> {
  const signed = await repository.bucket
    .get(repository.backupFolder(folder) + FILES.manifest, MAX_MANIFEST_BYTES)
    .catch((error: unknown) => {
      if (error instanceof TooLarge) return Buffer.of();
      throw error;
    });
  const document = repository.keys.authentic(signed);
  if (!document)
    return { ...folder, problem: 'its manifest is altered, or was signed with a key that the Secret lacks' };
  const { data: manifest } = Manifest.safeParse(document);
  if (!manifest) return { ...folder, problem: `it is not of format ${FORMAT}, so it needs a newer Quorate` };
  if (!repository.isHome(manifest, folder.timeline) || manifest.id !== folder.id)
    return { ...folder, problem: 'it was copied from another backup' };
  const problems = (['snapshot', 'secrets'] as const).flatMap((part) => {
    const [found, { storedBytes, etag }] = [folder.files.get(FILES[part]), manifest[part]];
    if (!found) return `${FILES[part]} is missing`;
    if (found.Size !== storedBytes) return `${FILES[part]} has ${found.Size} bytes, not ${storedBytes}`;
    return found.ETag === etag ? [] : `${FILES[part]} has been rewritten since it was verified`;
  });
  return { ...folder, manifest, problem: problems[0] };
}
