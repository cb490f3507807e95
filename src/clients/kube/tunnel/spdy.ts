import type { ClientRequest } from 'node:http';
import type { RequestOptions } from 'node:https';
import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { refusalIn } from '../refusal.js';
import { requestTo } from '../send.js';
import { encodeFrame, FIN, type Frame, FrameType, frameDecoder, headerEncoder } from './spdy-frames.js';

const STREAM = { error: 1, data: 3 };
/** Between a new stream's ID and its headers: no associated stream, no priority, no slot. */
const NO_OPTIONS = Buffer.alloc(6);
const MAX_FRAME_LENGTH = 64 * 1024;

/**
 * Port-forward over SPDY/3.1, with a connection for each tunnel. It emits `open`. Kubernetes' SPDY has no flow control,
 * so backpressure is the socket's, and no header that a server sends matters.
 */
export class SpdyTunnel extends Duplex {
  private readonly request: ClientRequest;
  private socket: Socket | undefined;
  private readonly unfinished = new Set(Object.values(STREAM));

  constructor(url: URL, options: RequestOptions, port: number) {
    super({ allowHalfOpen: false });
    const upgrade = { connection: 'Upgrade', upgrade: 'SPDY/3.1', 'x-stream-protocol-version': 'portforward.k8s.io' };
    this.request = requestTo(url, { ...options, method: 'POST', headers: { ...options.headers, ...upgrade } })
      .on('error', (error) => this.destroy(error))
      .on('response', async (response) => this.destroy(await refusalIn(response)))
      .on('upgrade', (_response, socket, head) => this.start(socket, head, port))
      .end();
  }

  private start(socket: Socket, head: Buffer, port: number): void {
    this.socket = socket.setNoDelay().setTimeout(0);
    const decode = frameDecoder();
    socket.unshift(head);
    socket.on('data', (chunk: Buffer) => {
      try {
        for (const frame of decode(chunk)) this.receive(frame);
      } catch (error) {
        this.destroy(error as Error);
      }
    });
    socket.on('error', (error) => this.destroy(error)).on('close', () => this.finish());

    const headers = headerEncoder();
    for (const [streamtype, stream] of Object.entries(STREAM)) {
      const payload = Buffer.concat([NO_OPTIONS, headers({ streamtype, port: String(port), requestid: '0' })]);
      socket.write(encodeFrame({ type: FrameType.synStream, stream, payload }));
    }
  }

  private receive({ type, stream, flags, payload }: Frame): void {
    // Answers to a peer that pings and does not read would pile up.
    if (type === FrameType.ping && !this.socket?.writableNeedDrain) this.socket?.write(encodeFrame({ type, stream }));
    // The server drops what arrives on a stream before it has replied.
    if (type === FrameType.synReply && stream === STREAM.data) this.emit('open');
    if (!this.unfinished.has(stream)) return;
    if (type === FrameType.data && payload.length > 0) {
      if (stream === STREAM.error) this.destroy(new Error(payload.toString()));
      else if (!this.push(payload)) this.socket?.pause();
    }
    // The reason for a failure comes after the end of the data, so both streams are read to the end.
    if (type === FrameType.reset || (type === FrameType.data && flags & FIN)) this.unfinished.delete(stream);
    if (this.unfinished.size === 0) this.finish();
  }

  private finish(): void {
    this.unfinished.clear();
    this.push(null);
    // Nobody reads a tunnel that never opened.
    this.read(0);
  }

  override _read(): void {
    this.socket?.resume();
  }

  override _write(chunk: Buffer, _encoding: string, done: (error?: Error | null) => void): void {
    const frames: Buffer[] = [];
    for (let at = 0; at < chunk.length; at += MAX_FRAME_LENGTH)
      frames.push(
        encodeFrame({ type: FrameType.data, stream: STREAM.data, payload: chunk.subarray(at, at + MAX_FRAME_LENGTH) }),
      );
    this.send(Buffer.concat(frames), done);
  }

  override _final(done: (error?: Error | null) => void): void {
    this.send(encodeFrame({ type: FrameType.data, stream: STREAM.data, flags: FIN }), done);
  }

  /** Once the far end has closed, what it sent before that must still be readable. */
  private send(bytes: Buffer, done: (error?: Error | null) => void): void {
    if (this.socket?.writable && this.unfinished.size > 0) this.socket.write(bytes, done);
    else done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    (this.socket ?? this.request).destroy();
    done(error);
  }
}
