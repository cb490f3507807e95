import type { RequestOptions } from 'node:https';
import { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import { type ConnectionOptions, connect, type TLSSocket } from 'node:tls';
import { WebSocket } from 'ws';
import { Pods } from '../api/core.js';
import { pathOf } from './client.js';
import type { Key } from './kube.js';
import { REQUEST_DEADLINE_MS, refusal, type Transport } from './transport.js';

/** Every message starts with its channel, and every channel starts with the port's number. */
const CHANNEL = { data: 0, error: 1 };
const PORT_BYTES = 2;

/**
 * A TCP connection to a port of a Pod, through the API server and the kubelet. client-node's PortForward is not used:
 * it never ends its output, has no backpressure and no deadline, and drops errors.
 */
export async function portForward(transport: Transport, pod: Key, port: number): Promise<Duplex> {
  const options: RequestOptions = { headers: { 'user-agent': 'quorate' } };
  await transport.config.applyToHTTPSOptions(options);
  const url = `${transport.server}${pathOf(Pods, pod, 'portforward')}?ports=${port}`;
  const socket = new WebSocket(url, 'v4.channel.k8s.io', { ...(options as object), perMessageDeflate: false });
  const tunnel = new Tunnel(socket);
  socket.on('unexpected-response', (_request, response) =>
    text(response)
      .catch(() => '')
      .then((body) => tunnel.destroy(refusal(response.statusCode ?? 0, body))),
  );
  await opening(tunnel, 'open', `no tunnel to ${pod.name} opened`);
  return tunnel;
}

/** TLS to a port of a Pod, once the handshake is done. */
export async function portForwardTls(
  transport: Transport,
  pod: Key,
  port: number,
  options: ConnectionOptions,
): Promise<TLSSocket> {
  const tunnel = await portForward(transport, pod, port);
  try {
    const socket = connect({ ...options, socket: tunnel });
    socket.on('close', () => tunnel.destroy());
    await opening(socket, 'secureConnect', `${pod.name} did not finish a TLS handshake`);
    return socket;
  } catch (error) {
    tunnel.destroy();
    throw error;
  }
}

/** Its error listener stays, since the stream may fail before the caller has added one. */
function opening(stream: Duplex, event: string, failure: string): Promise<void> {
  const overdue = setTimeout(
    () => stream.destroy(new Error(`${failure} within ${REQUEST_DEADLINE_MS / 1000} s`)),
    REQUEST_DEADLINE_MS,
  );
  return new Promise<void>((resolve, reject) => {
    stream.on('error', reject).once(event, resolve);
    stream.once('close', () => reject(new Error(`${failure} before the connection closed`)));
  }).finally(() => clearTimeout(overdue));
}

class Tunnel extends Duplex {
  private readonly skip = [PORT_BYTES, PORT_BYTES];

  constructor(private readonly socket: WebSocket) {
    super({ allowHalfOpen: false });
    socket.on('open', () => this.emit('open'));
    socket.on('message', (message: Buffer) => this.receive(message));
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
