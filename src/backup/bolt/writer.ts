import { writeSync } from 'node:fs';
import { BUCKET, checksumOf, ELEMENT_BYTES, MAGIC, META, PAGE, PageFlag, VERSION } from './page.js';
import type { Element } from './reader.js';

const PAGE_BYTES = 4_096;
const CHILDREN = 100;
/** bbolt then finds the free pages itself. */
const NO_FREELIST = 2n ** 64n - 1n;

interface Child {
  key: Buffer;
  id: number;
}

/** Writes a new bbolt file. Buckets and their elements must come in the order of their keys. */
export async function writeBolt(
  fd: number,
  buckets: Record<string, AsyncIterable<Element> | Iterable<Element>>,
): Promise<void> {
  const file = new Pages(fd);
  const headers: Element[] = [];
  for (const [name, elements] of Object.entries(buckets)) {
    const value = Buffer.alloc(BUCKET.headerBytes);
    value.writeBigUInt64LE(BigInt(await file.tree(elements)));
    headers.push({ key: Buffer.from(name), value });
  }
  file.finish(file.leaf(headers, BUCKET.flag).id);
}

const sizeOf = ({ key, value }: Element): number => ELEMENT_BYTES + key.length + value.length;

class Pages {
  /** The first two are the meta pages. */
  private next = 2;
  /** Each page is put together here, since garbage of the file's size would be collected late. */
  private scratch = Buffer.of();

  constructor(private readonly fd: number) {}

  /** Resolves with the ID of its root. It holds one unfinished page of each level. */
  async tree(elements: AsyncIterable<Element> | Iterable<Element>): Promise<number> {
    const levels: Child[][] = [];
    const add = (child: Child, height: number): void => {
      levels[height] ??= [];
      const level = levels[height];
      // Some stay for the last branch, since bbolt cannot rebalance one with a single child.
      if (level.push(child) === CHILDREN + 2) add(this.branch(level.splice(0, CHILDREN)), height + 1);
    };
    let held: Element[] = [];
    let bytes = PAGE.elements;
    for await (const element of elements) {
      if (held.length > 0 && bytes + sizeOf(element) > PAGE_BYTES) {
        add(this.leaf(held), 0);
        [held, bytes] = [[], PAGE.elements];
      }
      held.push(element);
      bytes += sizeOf(element);
    }
    add(this.leaf(held), 0);
    for (let height = 0; ; height++) {
      const level = levels[height] as Child[];
      if (level.length === 1) return (level[0] as Child).id;
      add(this.branch(level), height + 1);
    }
  }

  leaf(elements: Element[], flags = 0): Child {
    return this.append(PageFlag.leaf, elements, (page, at, offset, index) => {
      const { key, value } = elements[index] as Element;
      for (const [field, number] of [flags, offset, key.length, value.length].entries())
        page.writeUInt32LE(number, at + 4 * field);
    });
  }

  finish(root: number): void {
    for (const id of [0, 1]) {
      const page = this.blank(id, PageFlag.meta, 0, 1);
      page.writeUInt32LE(MAGIC, META.magic);
      page.writeUInt32LE(VERSION, META.version);
      page.writeUInt32LE(PAGE_BYTES, META.pageSize);
      page.writeBigUInt64LE(BigInt(root), META.root);
      page.writeBigUInt64LE(NO_FREELIST, META.freelist);
      page.writeBigUInt64LE(BigInt(this.next), META.pages);
      page.writeBigUInt64LE(BigInt(id), META.txid);
      page.writeBigUInt64LE(checksumOf(page), META.checksum);
      this.write(id, page);
    }
  }

  private branch(children: Child[]): Child {
    const elements = children.map(({ key }) => ({ key, value: Buffer.of() }));
    return this.append(PageFlag.branch, elements, (page, at, offset, index) => {
      const { key, id } = children[index] as Child;
      page.writeUInt32LE(offset, at);
      page.writeUInt32LE(key.length, at + 4);
      page.writeBigUInt64LE(BigInt(id), at + 8);
    });
  }

  private append(
    flags: number,
    elements: Element[],
    describe: (page: Buffer, at: number, offset: number, index: number) => void,
  ): Child {
    const id = this.next;
    const pages = Math.ceil(elements.reduce((sum, element) => sum + sizeOf(element), PAGE.elements) / PAGE_BYTES);
    const page = this.blank(id, flags, elements.length, pages);
    let end = PAGE.elements + elements.length * ELEMENT_BYTES;
    for (const [index, { key, value }] of elements.entries()) {
      const at = PAGE.elements + index * ELEMENT_BYTES;
      describe(page, at, end - at, index);
      end += key.copy(page, end);
      end += value.copy(page, end);
    }
    this.write(id, page);
    this.next += pages;
    // A copy, or the key would keep the whole page that it was read from.
    return { id, key: Buffer.from(elements[0]?.key ?? []) };
  }

  private write(id: number, page: Buffer): void {
    for (let done = 0; done < page.length; )
      done += writeSync(this.fd, page, done, page.length - done, id * PAGE_BYTES + done);
  }

  private blank(id: number, flags: number, count: number, pages: number): Buffer {
    if (this.scratch.length < pages * PAGE_BYTES) this.scratch = Buffer.alloc(pages * PAGE_BYTES);
    const page = this.scratch.subarray(0, pages * PAGE_BYTES).fill(0);
    page.writeBigUInt64LE(BigInt(id));
    page.writeUInt16LE(flags, PAGE.flags);
    page.writeUInt16LE(count, PAGE.count);
    page.writeUInt32LE(pages - 1, PAGE.overflow);
    return page;
  }
}
