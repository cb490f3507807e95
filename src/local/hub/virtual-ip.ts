import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { Forwarder } from './forwarder.js';

/** In the hub's folder. The first asks for a virtual IP, and the second has the address of its holder. */
export const VIRTUAL_IP_FILE = 'virtual-ip';
export const VIRTUAL_IP_HOLDER_FILE = 'virtual-ip-holder';

const CONNECT_DEADLINE_MS = 1_000;

/**
 * Gives every connection to one host for as long as that host is on, whatever becomes of its API server, as keepalived
 * does when it has no health check.
 */
export class VirtualIp {
  private hosts: string[] = [];
  private electing = false;
  private readonly forwarder: Forwarder;

  constructor(private readonly port: number) {
    this.forwarder = new Forwarder(port);
  }

  get holder(): string | undefined {
    return this.forwarder.address;
  }

  /** Call several times a second, with the addresses of the control plane hosts that are on. */
  update(hosts: string[]): void {
    this.hosts = hosts;
    // The next holder knows nothing of the open connections, and would reset them.
    if (this.holder && !hosts.includes(this.holder)) this.forwarder.update(undefined);
    if (!this.holder && !this.electing) void this.elect();
  }

  accept(client: Socket): void {
    if (this.holder) this.forwarder.accept(client);
    else client.destroy();
  }

  /** A host starts keepalived only once it has joined, or it could take the endpoint that its own join needs. */
  private async elect(): Promise<void> {
    this.electing = true;
    const winner = await Promise.any(this.hosts.map((host) => this.listening(host))).catch(() => undefined);
    if (winner && this.hosts.includes(winner)) this.forwarder.update(winner);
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
