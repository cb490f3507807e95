import { createHash } from 'node:crypto';
import type { Chain } from '../../api/backup.js';
import type { WatchResponse } from '../../clients/etcd/stream.js';
import { type Change, FORMAT, type Segment, segmentName } from '../format.js';
import type { Repository } from '../repository.js';

/** Their holders renew them within seconds of a restore, and they are nearly all that an idle cluster writes. */
const LEASES = '/registry/leases/';
const FULL_BYTES = 4 * 2 ** 20;
/** Forgetting one costs only a deletion that was not needed. */
const MAX_LEASED_KEYS = 2_000;

/** The chain cannot go on. */
export class Gap extends Error {}

/** Turns a watch of every key into the segments of one chain. It keeps what it could not store. */
export class Recorder {
  /** How far the store has come. */
  stored: Chain;
  /** The last revision that was received, and when it was last known to be etcd's latest. */
  private received: Pick<Chain, 'revision' | 'digest' | 'until'>;
  private pending: Change[] = [];
  private pendingBytes = 0;
  /** A restore leaves out every leased key, so nothing has to be said about these while they stay leased. */
  private readonly leased = new Set<string>();
  private flushing: Promise<unknown> = Promise.resolve();

  constructor(chain: Chain) {
    this.stored = chain;
    this.received = { revision: chain.revision, digest: chain.digest, until: chain.until };
  }

  get revision(): number {
    return this.received.revision;
  }

  get isFull(): boolean {
    return this.pendingBytes >= FULL_BYTES;
  }

  /** etcd never splits a revision between responses, and keeps no times. */
  add({ revision, events }: WatchResponse, now: number): void {
    const at = new Date(now).toISOString();
    const { digest, until } = this.received;
    const repeated = digestOf(events, this.revision);
    if (digest && repeated && repeated !== digest) throw new Gap("etcd's history has been replaced");
    const fresh = events.filter((event) => event.revision > this.revision);
    // Every revision changes some key.
    const skipping = fresh.find((event, index) => event.revision > (fresh[index - 1] ?? this).revision + 1);
    if (skipping) throw new Gap(`etcd skipped a revision before ${skipping.revision}`);
    for (const event of fresh.filter((one) => this.matters(one))) {
      const kv = event.deleted || event.leased ? undefined : event.stored.toString('base64');
      this.pending.push({ revision: event.revision, after: until, at, key: btoa(event.key), kv });
      this.pendingBytes += event.stored.length;
    }
    const reached = fresh.at(-1)?.revision ?? this.revision;
    this.received = {
      revision: reached,
      digest: digestOf(events, reached) ?? digest,
      until: reached >= revision ? at : until,
    };
  }

  /** With `evenIfEmpty` it also stores a range in which nothing mattered, so that a later watch can start after it. */
  flush(repository: Repository, evenIfEmpty = false): Promise<void> {
    const flushed = this.flushing.then(() => this.store(repository, evenIfEmpty));
    this.flushing = flushed.catch(() => {});
    return flushed;
  }

  private async store(repository: Repository, evenIfEmpty: boolean): Promise<void> {
    const [changes, bytes, { revision: last, digest, until }] = [[...this.pending], this.pendingBytes, this.received];
    if (changes.length === 0 && !evenIfEmpty) return;
    const { id: chain, timeline, revision } = this.stored;
    if (last > revision) {
      const range = { first: revision + 1, last };
      const segment: Segment = { format: FORMAT, ...repository.origin, timeline, chain, ...range, until, changes };
      const parts = [];
      for await (const part of repository.encoded(repository.keys.sign(segment))) parts.push(part);
      await repository.bucket.put(repository.chainFolder(timeline, chain) + segmentName(range), Buffer.concat(parts));
    }
    this.pending = this.pending.slice(changes.length);
    this.pendingBytes -= bytes;
    this.stored = { ...this.stored, revision: last, digest, until };
  }

  private matters({ key, leased, deleted, version }: WatchResponse['events'][number]): boolean {
    if (key.startsWith(LEASES)) return false;
    const wasLeased = this.leased.delete(key);
    if (deleted) return !wasLeased;
    if (!leased) return true;
    if (this.leased.size >= MAX_LEASED_KEYS) this.leased.clear();
    this.leased.add(key);
    // It may have had a value without a lease until now, which a restore must not bring back.
    return !wasLeased && version > 1;
  }
}

/** A cluster that is restored by hand may keep its ID, and reach the same revision with other changes. */
function digestOf(events: WatchResponse['events'], revision: number): string | undefined {
  const stored = events.flatMap((event) => (event.revision === revision ? [event.stored] : []));
  return stored[0] && createHash('sha256').update(Buffer.concat(stored)).digest('hex').slice(0, 8);
}
