import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** A TCP proxy on loopback, as a load balancer is in front of an API server. */
export class Relay {
  /** How many connections have been accepted so far. */
  accepted = 0;
  targetPort = 0;
  private state: 'open' | 'cut' | 'silent' = 'cut';
  private readonly sockets = new Set<Socket>();
  private readonly server = createServer({ noDelay: true }, (client) => this.accept(client));

  /** It starts out cut. */
  static async listen(): Promise<Relay> {
    const relay = new Relay();
    await once(relay.server.listen(0, '127.0.0.1'), 'listening');
    return relay;
  }

  get endpoint(): string {
    return `127.0.0.1:${this.port}`;
  }

  get port(): number {
    return (this.server.address() as AddressInfo).port;
  }

  /** Closes every connection, and each new one. */
  cut(): void {
    this.state = 'cut';
    for (const socket of this.sockets) socket.destroy();
  }

  /** Passes nothing more on any connection, and tells nobody. Those connections stay dead after `restore`. */
  silence(): void {
    this.state = 'silent';
    for (const socket of this.sockets) socket.unpipe().resume();
  }

  restore(): void {
    this.state = 'open';
  }

  async close(): Promise<void> {
    this.cut();
    await once(this.server.close(), 'close');
  }

  private accept(client: Socket): void {
    this.accepted++;
    this.track(client);
    if (this.state === 'cut') client.destroy();
    if (this.state !== 'open') return;
    const upstream = this.track(connect({ host: '127.0.0.1', port: this.targetPort, noDelay: true }));
    client.on('close', () => upstream.destroy());
    upstream.on('error', () => client.destroy());
    client.pipe(upstream).pipe(client);
  }

  private track(socket: Socket): Socket {
    this.sockets.add(socket);
    return socket.on('error', () => {}).on('close', () => this.sockets.delete(socket));
  }
}
