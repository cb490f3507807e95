import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import getPort from 'get-port';
import { PACKAGE_ROOT } from '../package-root.js';
import { Daemon } from './daemon.js';
import { folderIn, namesIn, readIfThere, setFile, writeWhole } from './files.js';
import { onHost } from './host.js';
import type { BackendState } from './hub/balancer.js';
import { FORWARD_FILE } from './hub/forwarder.js';
import { VIRTUAL_IP_FILE, VIRTUAL_IP_HOLDER_FILE } from './hub/virtual-ip.js';
import { inUserNamespace } from './id-ranges.js';
import { addressOf, BRIDGE, HUB_ADDRESS, macOf, PREFIX_LENGTH } from './network.js';

export const RELAY_HOST = '127.0.0.1';

const SET_UP_NETWORK = `
  ip link set lo up
  ip link add ${BRIDGE} address ${macOf(HUB_ADDRESS)} type bridge
  ip address add ${HUB_ADDRESS}/${PREFIX_LENGTH} dev ${BRIDGE}
  ip link set ${BRIDGE} up
  exec "$@"`;

/** One cluster's network: a user namespace, a bridge that leads nowhere else, and the endpoint. */
export class Hub {
  private readonly folder: string;
  readonly daemon: Daemon;

  static all(dir: string): Hub[] {
    return namesIn(join(dir, 'hubs')).map((id) => new Hub(dir, id));
  }

  constructor(
    dir: string,
    readonly id: string,
  ) {
    this.folder = folderIn(join(dir, 'hubs'), id);
    this.daemon = new Daemon(this.folder);
  }

  /** The relay's port on the host's loopback. It is in certificates and kubeconfigs, so it never changes. */
  port(): number | undefined {
    return Number(readIfThere(join(this.folder, 'port'))) || undefined;
  }

  /** Returns the relay's port. `wanted` counts only at the first start. */
  async start(wanted?: number): Promise<number> {
    const port = this.port() ?? wanted ?? (await freePort());
    if (this.daemon.pid()) return port;
    const socket = createServer((early) => early.destroy()).listen(port, RELAY_HOST);
    await once(socket, 'listening').catch((error: NodeJS.ErrnoException) => {
      throw new Error(`the cluster's endpoint ${RELAY_HOST}:${port} cannot be opened (${error.code}). Free that port.`);
    });
    try {
      for (const name of ['backends', 'leases']) mkdirSync(join(this.folder, name), { recursive: true, mode: 0o700 });
      writeWhole(join(this.folder, 'port'), String(port));
      const main = [process.execPath, join(PACKAGE_ROOT, 'dist/src/local/hub/main.js')];
      const command = [...(await inUserNamespace()), 'unshare', '--net', 'sh', '-ec', SET_UP_NETWORK, 'sh', ...main];
      await this.daemon.start({ command, socket });
      return port;
    } finally {
      socket.close();
    }
  }

  async remove(): Promise<void> {
    await this.daemon.stop();
    rmSync(this.folder, { recursive: true, force: true });
  }

  /** No two hosts get the same address, because etcd may still list a member at an old one. */
  leaseAddress(): string {
    const address = addressOf(namesIn(join(this.folder, 'leases')).length);
    mkdirSync(join(this.folder, 'leases', address));
    return address;
  }

  /** The address of a host that is reused, which is the same each time. */
  reservedAddress(hostName: string): string {
    const reservations = join(this.folder, 'reservations');
    const file = folderIn(reservations, hostName);
    const reserved = readIfThere(file);
    if (reserved) return reserved;
    const address = this.leaseAddress();
    mkdirSync(reservations, { recursive: true, mode: 0o700 });
    writeWhole(file, address);
    return address;
  }

  /** Chooses between a virtual IP and the load balancer. A change closes the endpoint's open connections. */
  useVirtualIp(wanted: boolean): void {
    setFile(join(this.folder, VIRTUAL_IP_FILE), wanted ? '' : undefined);
  }

  /** Makes the endpoint lead to one address, whichever machine holds it. */
  forwardTo(address: string | undefined): void {
    setFile(join(this.folder, FORWARD_FILE), address || undefined);
  }

  /** The address of the host that holds the virtual IP. */
  virtualIpHolder(): string | undefined {
    return readIfThere(join(this.folder, VIRTUAL_IP_HOLDER_FILE));
  }

  /** Without a state, the load balancer forgets the address. */
  assign(address: string, backendState: BackendState | undefined): void {
    setFile(join(this.folder, 'backends', address), backendState);
  }

  /** The arguments that make `nsenter` run a command as the root of this network. */
  enterCommand(): string[] {
    const pid = this.daemon.pid();
    if (!pid) throw new Error(`the network of cluster ${this.id} is not running`);
    return [`--target=${pid}`, '--user', '--net', '--preserve-credentials'];
  }

  async plug(cable: string, plugged: boolean): Promise<void> {
    const bridge = plugged ? ['master', BRIDGE] : ['nomaster'];
    await onHost('nsenter', [...this.enterCommand(), 'ip', 'link', 'set', cable, ...bridge]);
  }
}

/** From below the range of outgoing connections, one of which could take the port while the hub is stopped. */
function freePort(): Promise<number> {
  return getPort({ host: RELAY_HOST, port: Array.from({ length: 50 }, () => randomInt(20_000, 30_000)) });
}
