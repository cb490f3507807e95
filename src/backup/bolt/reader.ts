import { fstatSync, readSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { BUCKET, checksumOf, ELEMENT_BYTES, MAGIC, META, PAGE, PageFlag, VERSION } from './page.js';

const LIMITS = { depth: 32, pageBytes: 64 * 2 ** 20 };
const META_BYTES = META.checksum + 8;
/** Reads are synchronous, since a database has a page for every 4 KiB. Other work gets a turn this often. */
const TURN_MS = 10;

export interface Element {
  key: Buffer;
  value: Buffer;
}

/** Of the keys below a branch's element: none is less than its own key, and all are less than the next element's. */
interface Bounds {
  least?: Buffer;
  before?: Buffer;
}

export function damaged(how: string): Error {
  return new Error(`the snapshot is no sound etcd database: ${how}`);
}

/**
 * Reads the top-level buckets of a bbolt file, with one page of each level in memory. Only the meta pages have a checksum,
 * so it checks the layout of every other page: a file that was copied from a host has no other proof.
 */
export class BoltReader {
  /** It is a member's own file, and no snapshot with a SHA-256 at its end. etcd tells them apart by their size too. */
  readonly isBare: boolean;
  private readonly size: number;
  private readonly pageSize: number;
  private readonly pages: bigint;
  private readonly root: bigint;
  private readonly header = Buffer.alloc(PAGE.elements);

  constructor(private readonly fd: number) {
    const { size } = fstatSync(fd);
    this.isBare = size % 512 === 0;
    const first = size >= META_BYTES ? this.bytesAt(0, META_BYTES) : undefined;
    if (first?.readUInt32LE(META.magic) !== MAGIC) throw damaged('it is not a bbolt file');
    this.pageSize = first.readUInt32LE(META.pageSize);
    const [meta] = [first, this.bytesAt(this.pageSize, META_BYTES)]
      .filter((page) => page.readUInt32LE(META.version) === VERSION)
      .filter((page) => page.readUInt32LE(META.pageSize) === this.pageSize && this.pageSize >= 512)
      .filter((page) => page.readBigUInt64LE(META.checksum) === checksumOf(page))
      .sort((a, b) => Number(b.readBigUInt64LE(META.txid) - a.readBigUInt64LE(META.txid)));
    if (!meta) throw damaged('neither meta page is valid');
    this.root = meta.readBigUInt64LE(META.root);
    this.pages = meta.readBigUInt64LE(META.pages);
    this.size = Number(this.pages) * this.pageSize;
    if (this.size > size) throw damaged(`it is cut short, at ${size} of ${this.size} bytes`);
  }

  /** In the order of their keys. A bucket that is not there has none. */
  async *elements(bucket: string): AsyncGenerator<Element> {
    const root = this.rootOf(bucket);
    if (!root) return;
    let turnEnds = performance.now() + TURN_MS;
    for (const element of this.walk(root)) {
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

  private rootOf(bucket: string): Buffer | undefined {
    for (const { key, value } of this.walk(this.page(this.root))) {
      if (key.toString() !== bucket) continue;
      const id = value.length >= BUCKET.headerBytes ? value.readBigUInt64LE(0) : undefined;
      if (id === 0n && value.length >= BUCKET.headerBytes + PAGE.elements) return value.subarray(BUCKET.headerBytes);
      if (id && value.length === BUCKET.headerBytes) return this.page(id);
      throw damaged(`the bucket ${bucket} has a wrong header`);
    }
    return undefined;
  }

  /** A tree that leads back to one of its own pages would read more than the file holds. */
  private *walk(page: Buffer, bounds: Bounds = {}, depth = 0, budget = { bytes: this.size }): Generator<Element> {
    budget.bytes -= page.length;
    if (depth > LIMITS.depth || budget.bytes < 0) throw damaged('its pages form a loop');
    const elements = elementsOf(page, this.isBare);
    const { least, before } = bounds;
    const keys = [...elements.map(({ key }) => key), ...(before ? [before] : [])];
    const isInOrder = (key: Buffer, index: number): boolean =>
      index === 0 ? !least || key.compare(least) >= 0 : key.compare(keys[index - 1] as Buffer) > 0;
    if (!keys.every(isInOrder)) throw damaged('its keys are out of order');
    if (page.readUInt16LE(PAGE.flags) === PageFlag.leaf) return yield* elements;
    for (const [index, { key, value }] of elements.entries())
      yield* this.walk(this.page(value.readBigUInt64LE(0)), { least: key, before: keys[index + 1] }, depth + 1, budget);
  }

  private page(id: bigint): Buffer {
    if (id >= this.pages) throw damaged(`it has no page ${id}`);
    const position = Number(id) * this.pageSize;
    const header = this.read(this.header, position);
    if (header.readBigUInt64LE(0) !== id) throw damaged(`page ${id} is another page`);
    const overflow = header.readUInt32LE(PAGE.overflow);
    if (id + BigInt(overflow) >= this.pages) throw damaged(`page ${id} reaches past its end`);
    return this.bytesAt(position, (overflow + 1) * this.pageSize);
  }

  private bytesAt(position: number, length: number): Buffer {
    if (length > LIMITS.pageBytes) throw damaged('a page is too large');
    return this.read(Buffer.allocUnsafeSlow(length), position);
  }

  private read(bytes: Buffer, position: number): Buffer {
    if (readSync(this.fd, bytes, 0, bytes.length, position) < bytes.length) throw damaged('it is cut short');
    return bytes;
  }
}

/** The value of a branch's element is its child's ID. Keys and values follow the elements with no gap, which proves their count. */
function elementsOf(page: Buffer, isBare: boolean): Element[] {
  const [flags, count] = [page.readUInt16LE(PAGE.flags), page.readUInt16LE(PAGE.count)];
  const isLeaf = flags === PageFlag.leaf;
  let end = PAGE.elements + count * ELEMENT_BYTES;
  const isBranch = flags === PageFlag.branch && count > 0;
  if (!(isLeaf || isBranch) || end > page.length) throw damaged('a page has a wrong header');
  const elements = Array.from({ length: count }, (_, index) => {
    const at = PAGE.elements + index * ELEMENT_BYTES;
    const fields = isLeaf ? at + 4 : at;
    const keyAt = at + page.readUInt32LE(fields);
    if (keyAt !== end) throw damaged('a key is not in its place');
    const valueAt = keyAt + page.readUInt32LE(fields + 4);
    end = valueAt + (isLeaf ? page.readUInt32LE(fields + 8) : 0);
    if (end > page.length) throw damaged('a value reaches past its page');
    const value = isLeaf ? page.subarray(valueAt, end) : page.subarray(at + 8, at + ELEMENT_BYTES);
    return { key: page.subarray(keyAt, valueAt), value };
  });
  // bbolt leaves zeros there, which shows a last value that has lost its end. The format does not promise it, so no backup rests on it.
  if (isBare && page.subarray(end, end + ELEMENT_BYTES).some(Boolean)) throw damaged('a page has more than it lists');
  return elements;
}
