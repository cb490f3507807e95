// etcd's own data in a bbolt file: bucket `key` has every revision of every key, and `meta` how far they are compacted.

import { createHash } from 'node:crypto';
import type { FileHandle } from 'node:fs/promises';
import { crc32 } from 'node:zlib';
import { decodeKeyValue, type KeyValue } from '../clients/etcd/stream.js';
import { BoltReader, damaged, type Element } from './bolt/reader.js';
import { writeBolt } from './bolt/writer.js';
import type { Change } from './format.js';
import { contentOf } from './spool.js';

const COMPACTED = ['finishedCompactRev', 'scheduledCompactRev'];
/** A tombstone has one more. */
const REVISION_BYTES = 17;
/** Far above any revision that a client has seen, so that every informer lists again. */
export const REVISION_BUMP = 1_000_000_000;

/** The filter of keys that have been seen has a byte for so many of the file's. */
const FILE_BYTES_PER_FILTER_BYTE = 512;

/** Picks keys to drop. Of all that are live, `pick` gets those that `concerns` it, so that no list of every key is held. */
export interface Exclusion {
  concerns(key: string): boolean;
  pick(keys: string[]): string[];
}

interface Entry extends Element {
  revision: number;
  /** The key that it is a revision of. */
  name: string;
  /** It is no tombstone, and has no lease. */
  lasts: boolean;
}

function mainOf(revision: Buffer): number {
  const suffix = revision.toString('latin1', REVISION_BYTES);
  const isWhole = revision.length >= REVISION_BYTES && revision.toString('latin1', 8, 9) === '_';
  const main = isWhole && ['', 't'].includes(suffix) ? Number(revision.readBigUInt64BE(0)) : Number.NaN;
  if (!Number.isSafeInteger(main + REVISION_BUMP)) throw damaged('a revision is malformed');
  return main;
}

export function revisionKey(main: number, sub: number): Buffer {
  const key = Buffer.alloc(REVISION_BYTES, '_');
  key.writeBigUInt64BE(BigInt(main));
  key.writeBigUInt64BE(BigInt(sub), 9);
  return key;
}

function decoded(value: Buffer): KeyValue | undefined {
  try {
    return decodeKeyValue(value);
  } catch {
    return undefined;
  }
}

async function* entriesOf(database: BoltReader, signal?: AbortSignal): AsyncGenerator<Entry> {
  for await (const { key, value } of database.elements('key')) {
    signal?.throwIfAborted();
    const [revision, kv, isTombstone] = [mainOf(key), decoded(value), key.length > REVISION_BYTES];
    // A tombstone has only a key, and etcd's own raising of the revision leaves an entry with nothing.
    const isSound = kv && (value.length === 0 || (kv.key && (isTombstone || kv.revision === revision)));
    if (!isSound) throw damaged(`the entry of revision ${revision} is malformed`);
    yield { key, value, revision, name: kv.key, lasts: !isTombstone && !kv.leased && kv.key !== '' };
  }
}

/** Reads every key, and resolves with the revision. */
export async function inspect(snapshot: FileHandle, signal: AbortSignal): Promise<number> {
  const database = new BoltReader(snapshot.fd);
  let revision = 0;
  let isKubernetes = false;
  for await (const entry of entriesOf(database, signal)) {
    ({ revision } = entry);
    // By its end, since an API server may have any prefix.
    if (entry.name.endsWith('/namespaces/kube-system')) isKubernetes = true;
  }
  if (!isKubernetes) throw new Error('the snapshot has no Namespace kube-system, so it is not of this cluster');
  // A compaction may have taken the last revision with it, if that was a deletion.
  for (const name of COMPACTED) {
    const compacted = await database.get('meta', name);
    if (compacted) revision = Math.max(revision, mainOf(compacted));
  }
  return revision;
}

/** Says whether it may have been given this key before. A wrong yes costs only memory. */
function repeatFilter(bytes: number): (key: string) => boolean {
  const bits = Buffer.alloc(bytes);
  return (key) => {
    const hash = crc32(key);
    const [at, bit] = [(hash >>> 3) % bytes, 1 << (hash & 7)];
    const before = bits.readUInt8(at);
    bits.writeUInt8(before | bit, at);
    return (before & bit) !== 0;
  };
}

/**
 * Writes a snapshot with the live keys of another after some changes, up to `revision`. It has no history, members, alarms
 * or leased keys. `changes` has the last one of each key, by its key in base64, in the order in which they were made.
 */
export async function build(
  snapshot: FileHandle,
  changes: Map<string, Change>,
  revision: number,
  target: FileHandle,
  { leftOut, signal }: { leftOut?: Exclusion; signal?: AbortSignal } = {},
): Promise<void> {
  const database = new BoltReader(snapshot.fd);
  if ((await database.get('auth', 'authEnabled'))?.[0] === 1)
    throw new Error(
      "etcd's authentication is on, and its users would be lost. Restore the snapshot with etcd's own tool, without its changes.",
    );
  // Most keys have one revision, since an API server compacts every 5 minutes. Those take no room here.
  const liveAt = new Map<string, number | undefined>();
  const mayRepeat = repeatFilter(Math.ceil((await snapshot.stat()).size / FILE_BYTES_PER_FILTER_BYTE));
  let position = 0;
  for await (const { name, lasts } of entriesOf(database, signal)) {
    if (mayRepeat(name) || leftOut?.concerns(name)) liveAt.set(name, lasts ? position : undefined);
    position++;
  }
  for (const key of changes.keys()) liveAt.set(atob(key), undefined);
  const live = [
    ...[...liveAt.keys()].filter((name) => liveAt.get(name) !== undefined),
    ...[...changes.values()].flatMap(({ key, kv }) => (kv ? atob(key) : [])),
  ];
  const dropped = new Set(leftOut?.pick(live.filter(leftOut.concerns)));

  async function* keys(): AsyncGenerator<Element> {
    let index = 0;
    for await (const entry of entriesOf(database, signal)) {
      const isLast = !liveAt.has(entry.name) || liveAt.get(entry.name) === index;
      if (isLast && entry.lasts && !dropped.has(entry.name)) yield entry;
      index++;
    }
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
