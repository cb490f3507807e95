import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { PACKAGE_ROOT } from '../package-root.js';
import { Daemon } from './daemon.js';
import { folderIn, namesIn, readIfThere, setFile, writeWhole } from './files.js';
import { BOOTSTRAP_LOG, BOOTSTRAP_RESULT, IDENTITY_FILE, type Identity, USER_DATA_FILE } from './guest/seed.js';
import { onHost } from './host.js';
import type { BackendState } from './hub/balancer.js';
import { Hub } from './hub.js';
import { inUserNamespace } from './id-ranges.js';
import { BRIDGE, cableOf, HUB_ADDRESS, macOf, PREFIX_LENGTH } from './network.js';
import { realKubeletSettings, realKubeletSoftware } from './real-kubelet/machine.js';
import { storePortOf } from './store-relay.js';
import { kubernetesTools } from './tools.js';

const MAX_HOST_NAME_LENGTH = 64;

/** `stopped` is to be started again, and `poweredOff` is not. */
export type MachineState = 'absent' | 'stopped' | 'poweredOff' | 'bootstrapping' | 'bootstrapFailed' | 'running';

type Made = Identity & { hubId: string };

/** A host with no address is a new one, and leases one. */
type Order = Omit<Identity, 'address' | 'relayPort' | 'storePort'> & { address?: string; userData: string };

/** A local machine: a folder that is its disk, and while it is on, a set of namespaces plugged into a hub. */
export class Box {
  private readonly folder: string;
  private readonly powerSwitch: string;
  private readonly cutMark: string;
  /** Holds the machine's own /etc, /var and so on. */
  readonly disk: string;
  readonly bootstrapLog: string;
  readonly daemon: Daemon;

  static all(dir: string): Box[] {
    return namesIn(join(dir, 'machines')).map((id) => new Box(dir, id));
  }

  constructor(
    private readonly dir: string,
    readonly id: string,
  ) {
    this.folder = folderIn(join(dir, 'machines'), id);
    this.powerSwitch = join(this.folder, 'powered-off');
    this.cutMark = join(this.folder, 'cut-off');
    this.disk = join(this.folder, 'disk');
    this.bootstrapLog = join(this.disk, BOOTSTRAP_LOG);
    this.daemon = new Daemon(this.folder);
  }

  identity(): Made | undefined {
    const text = readIfThere(join(this.folder, 'seed', IDENTITY_FILE));
    return text === undefined ? undefined : JSON.parse(text);
  }

  state(): MachineState {
    if (!this.identity()) return 'absent';
    if (!this.daemon.pid()) return existsSync(this.powerSwitch) ? 'poweredOff' : 'stopped';
    const result = readIfThere(join(this.disk, BOOTSTRAP_RESULT));
    return result === undefined ? 'bootstrapping' : result === 'succeeded' ? 'running' : 'bootstrapFailed';
  }

  /** Makes the folder, unless it is there. The bootstrap data runs at the first start. */
  create(hub: Hub, { userData, address, ...given }: Order): void {
    if (this.identity()) return;
    if (given.name.length > MAX_HOST_NAME_LENGTH)
      throw new Error(`a host name has at most ${MAX_HOST_NAME_LENGTH} characters. Give the Machine a shorter name.`);
    const relayPort = hub.port();
    if (!relayPort) throw new Error(`the network of cluster ${hub.id} has not been made`);
    const seed = join(this.folder, 'seed');
    mkdirSync(seed, { recursive: true, mode: 0o700 });
    writeWhole(join(seed, USER_DATA_FILE), userData);
    const ports = { relayPort, storePort: storePortOf(this.dir) };
    const made: Made = { ...given, address: address ?? hub.leaseAddress(), ...ports, hubId: hub.id };
    writeWhole(join(seed, IDENTITY_FILE), JSON.stringify(made));
  }

  /** The folders that it borrows from the cache, by their names in `boot.sh`. The first call downloads them. */
  async software(): Promise<Record<string, string>> {
    const { version, kubelet } = this.made();
    return { TOOLS: await kubernetesTools(version), ...(kubelet === 'Real' && (await realKubeletSoftware(version))) };
  }

  /** Does nothing to a machine that is on, or that somebody has powered off. */
  async start(): Promise<void> {
    const { name, address, kubelet, hub } = this.made();
    const software = await this.software();
    if (this.state() !== 'stopped') return;
    const namespaces = ['--net', '--mount', '--uts', '--ipc', '--pid', '--fork', '--kill-child'];
    const boot = join(PACKAGE_ROOT, 'src/local/guest/boot.sh');
    await this.daemon.start({
      command: ['nsenter', ...hub.enterCommand(), 'unshare', ...namespaces, 'sh', boot],
      env: {
        NAME: name,
        ADDRESS: `${address}/${PREFIX_LENGTH}`,
        MAC: macOf(address),
        CABLE: cableOf(address),
        BRIDGE,
        GATEWAY: HUB_ADDRESS,
        HUB_NETWORK: `/proc/${hub.daemon.pid()}/ns/net`,
        PACKAGE_ROOT,
        NODE: process.execPath,
        ...software,
        ...(kubelet === 'Real' && (await realKubeletSettings(this.dir, hub, address))),
      },
    });
    if (this.isCutOff()) await hub.plug(cableOf(address), false);
  }

  async powerOn(): Promise<void> {
    rmSync(this.powerSwitch, { force: true });
    await this.start();
  }

  /** It stays off until `powerOn`, whatever restarts meanwhile. */
  async powerOff(): Promise<void> {
    writeWhole(this.powerSwitch, '');
    await this.daemon.stop();
  }

  isCutOff(): boolean {
    return existsSync(this.cutMark);
  }

  /** Unplugged, all of its traffic is silently dropped. As with a cable, no boot changes that. */
  async plug(plugged: boolean): Promise<void> {
    const { hub, address } = this.made();
    setFile(this.cutMark, plugged ? undefined : '');
    if (this.daemon.pid()) await hub.plug(cableOf(address), plugged);
  }

  assign(backendState: BackendState | undefined): void {
    const { hub, address } = this.made();
    hub.assign(address, backendState);
  }

  async remove(): Promise<void> {
    if (this.identity()) this.assign(undefined);
    await this.daemon.stop();
    // As the machine's root, who may have left folders that their owner cannot enter.
    await onHost('env', [...(await inUserNamespace()), 'rm', '-rf', '--', this.folder]);
  }

  made(): Made & { hub: Hub } {
    const made = this.identity();
    if (!made) throw new Error(`there is no machine in ${this.folder}`);
    return { ...made, hub: new Hub(this.dir, made.hubId) };
  }
}
