import { once } from 'node:events';
import { createServer } from 'node:https';
import { connect, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { type WebSocket, WebSocketServer } from 'ws';
import type { KeyPair } from '../../../src/clients/pki/authority.js';
import { serveSpdy, spdyDictionary } from './spdy.js';

export interface Address {
  host: string;
  port: number;
}

/** The port-forward endpoint of a kubelet. */
export class Kubelet {
  /** Answers as a kubelet does whose authoriser refuses the API server. */
  forbidding = false;
  /** How many tunnels have been opened so far. */
  opened = 0;
  /** How many requests have asked for the protocol that it does not speak. */
  refused = 0;
  /** Where each port of the host really listens. */
  readonly ports = new Map<number, Address>();
  private readonly tunnels = new WebSocketServer({ noServer: true, handleProtocols: () => 'v4.channel.k8s.io' });
  private readonly sockets = new Set<Duplex>();
  private readonly server;
  private spdyDictionary: Buffer | undefined;

  constructor(
    readonly address: Address,
    identity: KeyPair,
  ) {
    this.server = createServer(identity).on('upgrade', (request, socket, head) => {
      socket.on('error', () => {});
      const port = Number(new URL(request.url ?? '', 'https://kubelet').searchParams.get('port'));
      if (this.forbidding) return void socket.end('HTTP/1.1 403 Forbidden\r\nContent-Length: 9\r\n\r\nForbidden');
      if (request.headers.upgrade !== (this.spdyDictionary ? 'SPDY/3.1' : 'websocket')) {
        this.refused++;
        return void socket.end('HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n');
      }
      this.opened++;
      this.sockets.add(socket.on('close', () => this.sockets.delete(socket)));
      if (this.spdyDictionary) serveSpdy(socket, this.spdyDictionary, this.ports);
      else this.tunnels.handleUpgrade(request, socket, head, (tunnel) => this.forward(tunnel, port));
    });
  }

  get open(): number {
    return this.sockets.size;
  }

  /** From now on it refuses the other one. It starts out with WebSocket. */
  async speak(protocol: 'WebSocket' | 'SPDY'): Promise<void> {
    this.spdyDictionary = protocol === 'SPDY' ? await spdyDictionary() : undefined;
  }

  async start(): Promise<void> {
    await once(this.server.listen(this.address), 'listening');
  }

  stop(): void {
    this.server.close();
    this.dropTunnels();
  }

  dropTunnels(): void {
    for (const socket of this.sockets) socket.destroy();
  }

  private forward(tunnel: WebSocket, port: number): void {
    tunnel.on('error', () => {});
    for (const channel of [0, 1]) tunnel.send(Buffer.of(channel, port & 0xff, port >> 8));
    const fail = (cause: string) => {
      tunnel.send(Buffer.from(`\x01error forwarding port ${port}: ${cause}`));
      tunnel.close();
    };
    const address = this.ports.get(port);
    if (address)
      pipe(
        tunnel,
        connect({ ...address, noDelay: true }).on('error', ({ message }) => fail(message)),
      );
    else fail('connection refused');
  }
}

function pipe(tunnel: WebSocket, socket: Socket): void {
  tunnel.on('message', (message: Buffer) => socket.write(message.subarray(1))).on('close', () => socket.destroy());
  socket.on('close', () => tunnel.close());
  socket.on('data', (chunk) => {
    socket.pause();
    tunnel.send(Buffer.concat([Buffer.of(0), chunk]), () => socket.resume());
  });
}
