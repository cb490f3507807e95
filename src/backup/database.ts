// etcd's own data in a bbolt file: bucket `key` has every revision of every key, and `meta` how far they are compacted.

import { createHash } from 'node:crypto';
import type { FileHandle } from 'node:fs/promises';
import { decodeKeyValue } from '../clients/etcd/stream.js';
import { BoltReader, type Element } from './bolt/reader.js';
import { writeBolt } from './bolt/writer.js';
import type { Change } from './format.js';
import { contentOf } from './spool.js';

const COMPACTED = ['finishedCompactRev', 'scheduledCompactRev'];
/** A tombstone has one more. */
const REVISION_BYTES = 17;
/** Far above any revision that a client has seen, so that every informer lists again. */
export const REVISION_BUMP = 1_000_000_000;

const mainOf = (revision: Buffer): number => Number(revision.readBigUInt64BE(0));

function revisionKey(main: number, sub: number): Buffer {
  const key = Buffer.alloc(REVISION_BYTES, '_');
  key.writeBigUInt64BE(BigInt(main));
  key.writeBigUInt64BE(BigInt(sub), 9);
  return key;
}

/** Reads every key, and resolves with the revision. */
export async function inspect(snapshot: FileHandle, signal: AbortSignal): Promise<number> {
  const database = new BoltReader(snapshot.fd);
  let revision = 0;
  let isKubernetes = false;
  for await (const { key, value } of database.elements('key')) {
    signal.throwIfAborted();
    revision = mainOf(key);
    // By its end, since an API server may have any prefix.
    if (decodeKeyValue(value).key.endsWith('/namespaces/kube-system')) isKubernetes = true;
  }
  if (!isKubernetes) throw new Error('the snapshot has no Namespace kube-system, so it is not of this cluster');
  // A compaction may have taken the last revision with it, if that was a deletion.
  for (const name of COMPACTED) {
    const compacted = await database.get('meta', name);
    if (compacted) revision = Math.max(revision, mainOf(compacted));
  }
  return revision;
}

/**
 * Writes a snapshot with the live keys of another after some changes, up to `revision`. It has no history, members, alarms
 * or leased keys. `changes` has the last one of each key, by its key in base64, in the order in which they were made.
 * `leftOut` picks further keys to drop from all that are live.
 */
export async function build(
  snapshot: FileHandle,
  changes: Map<string, Change>,
  revision: number,
  target: FileHandle,
  leftOut: (keys: string[]) => string[] = () => [],
): Promise<void> {
  const database = new BoltReader(snapshot.fd);
  if ((await database.get('auth', 'authEnabled'))?.[0] === 1)
    throw new Error("etcd's authentication is on, and its users would be lost. Use the snapshot without its changes.");
  const lastAt = new Map<string, number>();
  let position = 0;
  for await (const { key, value } of database.elements('key')) {
    const kv = decodeKeyValue(value);
    // etcd's own raising of the revision leaves an entry with no key.
    if (key.length > REVISION_BYTES || kv.leased || !kv.key) lastAt.delete(kv.key);
    else lastAt.set(kv.key, position);
    position++;
  }
  for (const key of changes.keys()) lastAt.delete(atob(key));
  const changed = [...changes.values()].flatMap(({ key, kv }) => (kv ? atob(key) : []));
  const dropped = new Set(leftOut([...lastAt.keys(), ...changed]));
  for (const key of dropped) lastAt.delete(key);
  const live = new Set(lastAt.values());

  async function* keys(): AsyncGenerator<Element> {
    let index = 0;
    for await (const element of database.elements('key')) if (live.has(index++)) yield element;
    let [main, sub] = [0, 0];
    for (const change of changes.values()) {
      [main, sub] = [change.revision, change.revision === main ? sub + 1 : 0];
      if (change.kv && !dropped.has(atob(change.key)))
        yield { key: revisionKey(main, sub), value: Buffer.from(change.kv, 'base64') };
    }
  }
  const meta = COMPACTED.map((name) => ({ key: Buffer.from(name), value: revisionKey(revision + REVISION_BUMP, 0) }));
  await writeBolt(target.fd, { key: keys(), meta });

  const hash = createHash('sha256');
  for await (const chunk of contentOf(target)) hash.update(chunk);
  const trailer = hash.digest();
  await target.write(trailer, 0, trailer.length, (await target.stat()).size);
}
