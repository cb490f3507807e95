import type { RequestOptions } from 'node:https';
import type { Duplex } from 'node:stream';
import { type ConnectionOptions, connect, type TLSSocket } from 'node:tls';
import { Pods } from '../../api/core.js';
import { pathOf } from './client.js';
import { type Key, KubeError } from './kube.js';
import { afterTicks } from './ticks.js';
import { DEADLINE_TICKS, REQUEST_DEADLINE_MS, type Transport } from './transport.js';
import { GO_TRUST } from './trust.js';
import { SpdyTunnel } from './tunnel/spdy.js';
import { WebSocketTunnel } from './tunnel/websocket.js';

const PROTOCOLS = { WebSocket: WebSocketTunnel, SPDY: SpdyTunnel };
type Protocol = keyof typeof PROTOCOLS;

const lastWorked = new WeakMap<Transport, Protocol>();

/** A TCP connection to a port of a Pod, through the API server and the kubelet. */
export async function portForward(transport: Transport, pod: Key, port: number): Promise<Duplex> {
  const path = pathOf(Pods, pod, 'portforward');
  const tunnel = await transport.upgrade(path, (url, options) => negotiate(transport, url, options, pod, port));
  // The error for a closed port can arrive with the opening. Whoever took the tunnel then would wait for its events forever.
  if (tunnel.destroyed) throw tunnel.errored ?? new Error(`the tunnel to ${pod.name} closed as it opened`);
  return tunnel;
}

/**
 * The protocol that worked last is tried first, and the other when it is refused. Servers refuse a protocol with all
 * manner of statuses, so any refusal counts but those of the login and of throttling.
 */
async function negotiate(
  transport: Transport,
  url: URL,
  options: RequestOptions,
  pod: Key,
  port: number,
): Promise<Duplex> {
  const open = async (protocol: Protocol): Promise<Duplex> => {
    const tunnel = new PROTOCOLS[protocol](url, options, port);
    await opening(tunnel, 'open', `no tunnel to ${pod.name} opened`);
    lastWorked.set(transport, protocol);
    return tunnel;
  };
  const first = lastWorked.get(transport) ?? 'WebSocket';
  const second = first === 'SPDY' ? 'WebSocket' : 'SPDY';
  try {
    return await open(first);
  } catch (refused) {
    if (!(refused instanceof KubeError) || [401, 429].includes(refused.status)) throw refused;
    return open(second).catch(({ message }: Error) => {
      if (message === refused.message) throw refused;
      throw new KubeError(refused.status, refused.reason, `${refused.message}; over ${second}: ${message}`);
    });
  }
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
    const socket = connect({ ...GO_TRUST, ...options, socket: tunnel });
    socket.on('close', () => tunnel.destroy());
    await opening(socket, 'secureConnect', `${pod.name} did not finish a TLS handshake`);
    return socket;
  } catch (error) {
    tunnel.destroy();
    throw error;
  }
}

/** Waits for a stream's event. Its error listener stays, since the stream may fail before the caller has added one. */
function opening(stream: Duplex, event: string, failure: string): Promise<void> {
  const late = `${failure} within ${REQUEST_DEADLINE_MS / 1000} s`;
  const cancel = afterTicks(REQUEST_DEADLINE_MS, DEADLINE_TICKS, () => stream.destroy(new Error(late)));
  return new Promise<void>((resolve, reject) => {
    stream.on('error', reject).once(event, resolve);
    stream.once('close', () => reject(new Error(`${failure} before the connection closed`)));
  }).finally(cancel);
}
