// What one cluster may send. A worker serves a whole fleet, so no server may fill its memory.

const MIB = 2 ** 20;

/** etcd stores no object above 1.5 MiB, and JSON's escapes can multiply that. */
export const LARGEST_OBJECT = 8 * MIB;
/** Kubernetes forwards a port in pieces of 32 KiB. */
export const LARGEST_FRAME = MIB;

/** On one list with all of its pages. `bytes` also holds for one watch request, and with `items` for an informer's cache. */
export interface Limits {
  bytes: number;
  items: number;
  pages: number;
  listMs: number;
}

export const LIMITS = {
  management: { bytes: 256 * MIB, items: 200_000, pages: 4_000, listMs: 300_000 },
  /** Kubernetes supports 5,000 Nodes, of 10 to 20 KiB each. */
  workload: { bytes: 128 * MIB, items: 100_000, pages: 500, listMs: 60_000 },
  /** An observation has to fail, and say why, before its activity's time is up. */
  few: { bytes: 16 * MIB, items: 500, pages: 100, listMs: 10_000 },
} satisfies Record<string, Limits>;

/** A parsed `{}` takes twenty times the room of its text. Real objects have at most one for this many bytes. */
const BYTES_PER_CONTAINER = 16;
/** Too little to do harm, and more than most answers, which are thus spared the count. */
const UNCOUNTED_BYTES = 256 * 1024;
const OPENERS = Buffer.from('{[');

/** A server has gone past a limit. Asking again at once would cost as much, for the same answer. */
export class TooLarge extends Error {
  override name = 'TooLarge';
}

export function mebibytes(bytes: number): string {
  return `${bytes / MIB} MiB`;
}

/** Counts what is read, over one body or several, and fails before too much of it is held. */
export class Meter {
  private bytes = 0;
  private containers = 0;

  constructor(
    private readonly what: string,
    private readonly maxBytes: number,
  ) {}

  count(chunk: Buffer): void {
    this.bytes += chunk.length;
    if (this.bytes > this.maxBytes) throw new TooLarge(`${this.what} is larger than ${mebibytes(this.maxBytes)}`);
    if (this.bytes <= UNCOUNTED_BYTES) return;
    for (const opener of OPENERS)
      for (let at = chunk.indexOf(opener); at >= 0; at = chunk.indexOf(opener, at + 1)) this.containers++;
    const most = this.maxBytes / BYTES_PER_CONTAINER;
    if (this.containers > most) throw new TooLarge(`${this.what} has more than ${most} JSON objects and arrays`);
  }

  async *over(body: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const chunk of body) {
      this.count(chunk);
      yield chunk;
    }
  }

  async read(body: AsyncIterable<Buffer>): Promise<Buffer> {
    const chunks: Buffer[] = [];
    for await (const chunk of this.over(body)) chunks.push(chunk);
    return Buffer.concat(chunks);
  }
}
