import { connect, type Socket } from 'node:net';
import { splice } from '../network.js';

/** In the hub's folder. It has the address to forward to. */
export const FORWARD_FILE = 'forward-to';

/** Gives every connection to one address. When that moves to another machine, only the network tells the clients. */
export class Forwarder {
  address: string | undefined;
  private readonly clients = new Set<Socket>();

  constructor(private readonly port: number) {}

  update(address: string | undefined): void {
    if (address !== this.address) for (const client of this.clients) client.destroy();
    this.address = address;
  }

  accept(client: Socket): void {
    const server = connect(this.port, this.address);
    this.clients.add(client);
    splice(client, server);
    client.on('close', () => {
      this.clients.delete(client);
      server.destroy();
    });
  }
}
