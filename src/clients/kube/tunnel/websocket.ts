import type { RequestOptions } from 'node:https';
import { Duplex } from 'node:stream';
import { WebSocket } from 'ws';
import { LARGEST_FRAME } from '../limits.js';
import { refusalIn } from '../refusal.js';

/** Every message starts with its channel, and every channel starts with the port's number. */
const CHANNEL = { data: 0, error: 1 };
const PORT_BYTES = 2;

/**
 * Port-forward over WebSocket. It emits `open`. client-node's PortForward is not used: it never ends its output, has no
 * backpressure and no deadline, and drops errors.
 */
export class WebSocketTunnel extends Duplex {
  private readonly socket: WebSocket;
  private readonly skip = [PORT_BYTES, PORT_BYTES];

  constructor(url: URL, options: RequestOptions, port: number) {
    super({ allowHalfOpen: false });
    const socket = new WebSocket(`${url}?ports=${port}`, 'v4.channel.k8s.io', {
      ...(options as object),
      perMessageDeflate: false,
      maxPayload: LARGEST_FRAME,
      autoPong: false,
    });
    this.socket = socket;
    socket.on('unexpected-response', async (_request, response) => this.destroy(await refusalIn(response)));
    socket.on('open', () => this.emit('open'));
    socket.on('message', (message: Buffer) => this.receive(message));
    // Answers to a peer that pings and does not read would pile up.
    socket.on('ping', (data) => socket.bufferedAmount === 0 && socket.pong(data));
    socket.on('error', (error) => this.destroy(error));
    socket.on('close', () => this.push(null));
  }

  private receive(message: Buffer): void {
    const channel = message[0] ?? -1;
    const skip = this.skip[channel];
    if (skip === undefined) return;
    const payload = message.subarray(1 + skip);
    this.skip[channel] = Math.max(0, skip - (message.length - 1));
    if (payload.length === 0) return;
    if (channel === CHANNEL.error) this.destroy(new Error(payload.toString()));
    else if (!this.push(payload)) this.socket.pause();
  }

  override _read(): void {
    this.socket.resume();
  }

  override _write(chunk: Buffer, _encoding: string, done: (error?: Error | null) => void): void {
    // Once the far end has closed, what it sent before that must still be readable.
    if (this.socket.readyState !== WebSocket.OPEN) done();
    else this.socket.send(Buffer.concat([Buffer.of(CHANNEL.data), chunk]), done);
  }

  /** The protocol cannot close one direction alone. */
  override _final(done: () => void): void {
    this.socket.close();
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.socket.terminate();
    done(error);
  }
}
