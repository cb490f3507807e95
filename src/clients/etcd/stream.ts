import type { IncomingHttpHeaders } from 'node:http2';
import { unescape as percentDecode } from 'node:querystring';
import protobuf from 'protobufjs';
import { mebibytes, TooLarge } from '../kube/limits.js';
import { EtcdError, Overdue } from './client.js';
import { type Link, WINDOW_BYTES } from './link.js';

const PREFIX_BYTES = 5;
/** A watch that catches up gets up to a thousand revisions in one message. */
const MAX_MESSAGE_BYTES = 64 * 2 ** 20;
const SILENCE_MS = { status: 10_000, snapshot: 30_000, watch: 10_000 };
/** A silent watch asks for its progress this often, which shows that its member still answers. */
const PROGRESS_MS = 3_000;

// Only the fields that Quorate uses. Their numbers and types are etcd's.
const { root } = protobuf.parse(`
  syntax = "proto3";
  message Nothing {}
  message Header { uint64 clusterId = 1; int64 revision = 3; }
  message Status { Header header = 1; string version = 2; uint64 leader = 4; repeated string errors = 8; }
  message Snapshot { uint64 remainingBytes = 2; bytes blob = 3; }
  message WatchRequest {
    message Create { bytes key = 1; bytes rangeEnd = 2; int64 startRevision = 3; }
    Create create = 1;
    Nothing progress = 3;
  }
  message Watch {
    message Event { int32 type = 1; bytes kv = 2; }
    Header header = 1;
    bool canceled = 4;
    int64 compactRevision = 5;
    string cancelReason = 6;
    repeated Event events = 11;
  }
  message KeyValue { bytes key = 1; int64 modRevision = 3; int64 version = 4; int64 lease = 6; }
`);
const KeyValueType = root.lookupType('KeyValue');

type Int64 = { toString(): string };
interface Header {
  clusterId: Int64;
  revision: Int64;
}

export interface KeyValue {
  /** One character for each byte. */
  key: string;
  revision: number;
  version: number;
  leased: boolean;
}

export interface StreamStatus {
  clusterId: string;
  version: string;
  revision: number;
  hasLeader: boolean;
  /** It knows of the alarm CORRUPT, on any member. */
  isCorrupt: boolean;
}

export interface WatchResponse {
  /** The member's own, which the events may not have reached. */
  revision: number;
  /** `stored` is the `mvccpb.KeyValue` as etcd stores it. */
  events: (KeyValue & { deleted: boolean; stored: Buffer })[];
}

/** The revisions that a watch asked for are gone. */
export class Compacted extends Error {}

export function decodeKeyValue(stored: Uint8Array): KeyValue {
  const kv = KeyValueType.decode(stored) as unknown as Record<'modRevision' | 'version' | 'lease', Int64> & {
    key: Uint8Array;
  };
  const key = Buffer.from(kv.key).toString('latin1');
  return { key, revision: numberOf(kv.modRevision), version: numberOf(kv.version), leased: String(kv.lease) !== '0' };
}

function numberOf(value: Int64 | undefined): number {
  return Number(String(value));
}

/** etcd's streaming calls, on a connection of their own, so that no probe queues behind them. A slow reader slows the member. */
export class EtcdStream {
  constructor(
    private readonly link: Link,
    readonly member: string,
  ) {
    const { session } = link;
    const widen = (): void => void (session.destroyed || session.setLocalWindowSize(WINDOW_BYTES));
    if (session.connecting) session.once('connect', widen);
    else widen();
  }

  /** It needs no quorum. */
  async status(signal: AbortSignal): Promise<StreamStatus> {
    type Answer = { header: Header; version: string; leader: Int64; errors: string[] };
    for await (const answer of this.call<Answer>('Maintenance/Status', SILENCE_MS.status, signal))
      return {
        clusterId: BigInt(String(answer.header.clusterId)).toString(16),
        version: answer.version,
        revision: numberOf(answer.header.revision),
        hasLeader: String(answer.leader) !== '0',
        isCorrupt: answer.errors.some((error) => error.includes('CORRUPT')),
      };
    throw new Error(`${this.member} gave no status`);
  }

  /** The database, and then its SHA-256. */
  async *snapshot(signal: AbortSignal): AsyncGenerator<{ blob: Buffer; remainingBytes: number }> {
    type Answer = { blob: Uint8Array; remainingBytes: Int64 };
    for await (const { blob, remainingBytes } of this.call<Answer>('Maintenance/Snapshot', SILENCE_MS.snapshot, signal))
      yield { blob: Buffer.from(blob), remainingBytes: numberOf(remainingBytes) };
  }

  /** Every key, from a revision or else from now on. The first response has no event. It fails once the member has no leader. */
  async *watch(startRevision: number | undefined, signal: AbortSignal): AsyncGenerator<WatchResponse> {
    type Answer = { header: Header; canceled: boolean; compactRevision: Int64; cancelReason: string } & {
      events: { type: number; kv: Buffer }[];
    };
    const create = { key: Buffer.of(0), rangeEnd: Buffer.of(0), startRevision };
    const requests = { first: frame('WatchRequest', { create }), whenSilent: frame('WatchRequest', { progress: {} }) };
    for await (const answer of this.call<Answer>('Watch/Watch', SILENCE_MS.watch, signal, requests)) {
      if (numberOf(answer.compactRevision) > 0) throw new Compacted(`etcd has compacted to ${answer.compactRevision}`);
      if (answer.canceled) throw new Error(`${this.member} ended the watch: ${answer.cancelReason}`);
      const events = answer.events.map(({ type, kv }) => ({ ...decodeKeyValue(kv), deleted: type === 1, stored: kv }));
      yield { revision: numberOf(answer.header.revision), events };
    }
    throw new Error(`${this.member} ended the watch`);
  }

  close(): void {
    this.link.session.destroy();
    this.link.socket.destroy();
  }

  private async *call<T>(
    path: string,
    silenceMs: number,
    signal: AbortSignal,
    watch?: { first: Buffer; whenSilent: Buffer },
  ): AsyncGenerator<T> {
    signal.throwIfAborted();
    const gives = root.lookupType(path.slice(path.indexOf('/') + 1));
    const stream = this.link.session.request({
      ':method': 'POST',
      ':path': `/etcdserverpb.${path}`,
      'content-type': 'application/grpc',
      te: 'trailers',
      // Or a member that is cut off would look idle.
      ...(watch && { hasleader: 'true' }),
    });
    const headers: IncomingHttpHeaders = {};
    for (const event of ['response', 'trailers']) stream.on(event, (more) => Object.assign(headers, more));
    stream.on('error', () => {});
    if (watch) stream.write(watch.first);
    else stream.end(frame('Nothing', {}));

    // The stream's own end would wait for a connection that may be dead.
    let failure: unknown;
    const fail = (error: unknown): void => {
      failure ??= error;
      this.close();
    };
    let listening = true;
    const overdue = (): void => fail(new Overdue(`${this.member} was silent for ${silenceMs / 1000} s`));
    const timers = [
      setInterval(() => listening && overdue(), silenceMs),
      ...(watch
        ? [setInterval(() => listening && stream.writable && stream.write(watch.whenSilent), PROGRESS_MS)]
        : []),
    ];
    const heard = (): void => {
      for (const timer of timers) timer.refresh();
    };
    const abort = (): void => fail(signal.reason);
    signal.addEventListener('abort', abort);
    try {
      for await (const message of messagesIn(stream, heard)) {
        listening = false;
        yield gives.decode(message) as T;
        listening = true;
        heard();
      }
    } catch (error) {
      if (error instanceof TooLarge) throw error;
    } finally {
      timers.forEach(clearInterval);
      signal.removeEventListener('abort', abort);
      stream.destroy();
    }
    if (failure) throw failure;
    const code = headers['grpc-status'];
    if (code === undefined) throw new Error(`the connection to ${this.member} broke`);
    if (code !== '0')
      throw new EtcdError(Number(code), percentDecode(String(headers['grpc-message'] || `gRPC status ${code}`)));
  }
}

function frame(type: string, fields: object): Buffer {
  const codec = root.lookupType(type);
  const framed = Buffer.concat([Buffer.alloc(PREFIX_BYTES), codec.encode(codec.fromObject(fields)).finish()]);
  framed.writeUInt32BE(framed.length - PREFIX_BYTES, 1);
  return framed;
}

async function* messagesIn(chunks: AsyncIterable<Buffer>, onChunk: () => void): AsyncGenerator<Buffer> {
  let held: Buffer[] = [];
  let [length, needed] = [0, PREFIX_BYTES];
  for await (const chunk of chunks) {
    onChunk();
    held.push(chunk);
    length += chunk.length;
    if (length < needed) continue;
    let rest = Buffer.concat(held);
    for (;;) {
      needed = PREFIX_BYTES + (rest.length < PREFIX_BYTES ? 0 : rest.readUInt32BE(1));
      if (needed > MAX_MESSAGE_BYTES) throw new TooLarge(`etcd sent over ${mebibytes(MAX_MESSAGE_BYTES)} at once`);
      if (rest.length < needed) break;
      yield rest.subarray(PREFIX_BYTES, needed);
      rest = rest.subarray(needed);
    }
    [held, length] = [[rest], rest.length];
  }
}
