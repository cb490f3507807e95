import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { splice } from '../network.js';

/** In the hub's folder. The first asks for a virtual IP, and the second has the address of its holder. */
export const VIRTUAL_IP_FILE = 'virtual-ip';
export const VIRTUAL_IP_HOLDER_FILE = 'virtual-ip-holder';

const CONNECT_DEADLINE_MS = 1_000;

/**
 * Gives every connection to one host for as long as that host is on, whatever becomes of its API server, as keepalived
 * does when it has no health check.
 */
export class VirtualIp {
  holder: string | undefined;
  private hosts: string[] = [];
  private electing = false;
  private readonly clients = new Set<Socket>();

  constructor(private readonly port: number) {}

  /** Call several times a second, with the addresses of the control plane hosts that are on. */
  update(hosts: string[]): void {
    this.hosts = hosts;
    if (this.holder && !hosts.includes(this.holder)) {
      this.holder = undefined;
      // The next holder knows nothing of these connections, and would reset them.
      for (const client of this.clients) client.destroy();
    }
    if (!this.holder && !this.electing) void this.elect();
  }

  accept(client: Socket): void {
    if (!this.holder) return void client.destroy();
    const server = connect(this.port, this.holder);
    this.clients.add(client);
    splice(client, server);
    client.on('close', () => {
      this.clients.delete(client);
      server.destroy();
    });
  }

  /** A host starts keepalived only once it has joined, or it could take the endpoint that its own join needs. */
  private async elect(): Promise<void> {
    this.electing = true;
    const winner = await Promise.any(this.hosts.map((host) => this.listening(host))).catch(() => undefined);
    if (winner && this.hosts.includes(winner)) this.holder = winner;
    this.electing = false;
  }

  private async listening(host: string): Promise<string> {
    const socket = connect(this.port, host);
    try {
      await once(socket, 'connect', { signal: AbortSignal.timeout(CONNECT_DEADLINE_MS) });
      return host;
    } finally {
      socket.destroy();
    }
  }
}
