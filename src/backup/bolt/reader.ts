import { fstatSync, readSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { BUCKET, checksumOf, ELEMENT_BYTES, MAGIC, META, PAGE, PageFlag, VERSION } from './page.js';

const LIMITS = { depth: 32, pageBytes: 64 * 2 ** 20 };
/** Reads are synchronous, since a database has a page for every 4 KiB. Other work gets a turn this often. */
const TURN_MS = 10;

export interface Element {
  key: Buffer;
  value: Buffer;
}

function damaged(how: string): Error {
  return new Error(`the snapshot is no sound etcd database: ${how}`);
}

/** Reads the top-level buckets of a bbolt file, with one page of each level in memory. */
export class BoltReader {
  private readonly size: number;
  private readonly pageSize: number;
  private readonly root: bigint;

  constructor(private readonly fd: number) {
    this.size = fstatSync(fd).size;
    const first = this.bytesAt(0, META.checksum + 8);
    this.pageSize = first.readUInt32LE(META.pageSize);
    if (first.readUInt32LE(META.magic) !== MAGIC || this.pageSize < 512) throw damaged('it is not a bbolt file');
    const [meta] = [first, this.bytesAt(this.pageSize, first.length)]
      .filter((page) => page.readUInt32LE(META.version) === VERSION)
      .filter((page) => page.readBigUInt64LE(META.checksum) === checksumOf(page))
      .sort((a, b) => Number(b.readBigUInt64LE(META.txid) - a.readBigUInt64LE(META.txid)));
    if (!meta) throw damaged('neither meta page is valid');
    this.root = meta.readBigUInt64LE(META.root);
  }

  /** In the order of their keys. A bucket that is not there has none. */
  async *elements(bucket: string): AsyncGenerator<Element> {
    const header = [...this.walk(this.page(this.root))].find(({ key }) => key.toString() === bucket)?.value;
    if (!header) return;
    const root = header.readBigUInt64LE(0);
    let turnEnds = performance.now() + TURN_MS;
    for (const element of this.walk(root === 0n ? header.subarray(BUCKET.headerBytes) : this.page(root))) {
      yield element;
      if (performance.now() < turnEnds) continue;
      await setImmediate();
      turnEnds = performance.now() + TURN_MS;
    }
  }

  async get(bucket: string, wanted: string): Promise<Buffer | undefined> {
    for await (const { key, value } of this.elements(bucket)) if (key.toString() === wanted) return value;
    return undefined;
  }

  /** A tree that leads back to one of its own pages would read more than the file holds. */
  private *walk(page: Buffer, depth = 0, budget = { bytes: this.size }): Generator<Element> {
    const [flags, count] = [page.readUInt16LE(PAGE.flags), page.readUInt16LE(PAGE.count)];
    budget.bytes -= page.length;
    if (depth > LIMITS.depth || budget.bytes < 0) throw damaged('its pages form a loop');
    const isTree = flags === PageFlag.branch || flags === PageFlag.leaf;
    if (!isTree || PAGE.elements + count * ELEMENT_BYTES > page.length) throw damaged('a page has a wrong header');
    for (let index = 0; index < count; index++) {
      const at = PAGE.elements + index * ELEMENT_BYTES;
      if (flags === PageFlag.branch) {
        yield* this.walk(this.page(page.readBigUInt64LE(at + 8)), depth + 1, budget);
        continue;
      }
      const keyAt = at + page.readUInt32LE(at + 4);
      const valueAt = keyAt + page.readUInt32LE(at + 8);
      const end = valueAt + page.readUInt32LE(at + 12);
      if (end > page.length) throw damaged('a value reaches past its page');
      yield { key: page.subarray(keyAt, valueAt), value: page.subarray(valueAt, end) };
    }
  }

  private page(id: bigint): Buffer {
    const position = Number(id) * this.pageSize;
    const page = this.bytesAt(position, this.pageSize);
    if (page.readBigUInt64LE(0) !== id) throw damaged(`page ${id} is another page`);
    const overflow = page.readUInt32LE(PAGE.overflow);
    return overflow === 0 ? page : this.bytesAt(position, (overflow + 1) * this.pageSize);
  }

  private bytesAt(position: number, length: number): Buffer {
    if (position + length > this.size || length > LIMITS.pageBytes) throw damaged('a page reaches past its end');
    const bytes = Buffer.allocUnsafeSlow(length);
    if (readSync(this.fd, bytes, 0, length, position) < length) throw damaged('it is cut short');
    return bytes;
  }
}
