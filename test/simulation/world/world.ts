import type { ControlPlane } from '../../../src/api/control-plane.js';
import { Namespaces } from '../../../src/api/core.js';
import { type Machine, Machines } from '../../../src/api/machine.js';
import type { ClusterRestore } from '../../../src/api/restore.js';
import { Clock, EPOCH, elapsed, MINUTE, SECOND } from '../clock.js';
import { Invariants } from '../invariants.js';
import type { Random } from '../random.js';
import { Backups } from './backups.js';
import type { Cas } from './cas.js';
import { Core } from './core.js';
import { Defragmentation } from './defragmentation.js';
import { ModelEtcd } from './etcd.js';
import { FLAVOURS } from './flavour.js';
import type { Host, JoinStage } from './host.js';
import { KubeadmHost } from './kubeadm-host.js';
import { type Defect, manifests, objectOf, PLAIN, revisionOf, type Setup } from './manifests.js';
import { Rke2Host } from './rke2-host.js';
import { Rke2Servers } from './rke2-servers.js';
import { addRunningMachines, addSecret } from './running-cluster.js';
import { SeedHost } from './seed-host.js';
import { Store } from './store.js';
import { Updater } from './updater.js';

/** How long things take: usually, and at the most in a random story. */
const PACE_MS = {
  controller: [200, 3 * SECOND],
  boot: [10 * SECOND, 5 * MINUTE],
  joinStage: [SECOND, 20 * SECOND],
  providerId: [40 * SECOND, 4 * MINUTE],
  restart: [90 * SECOND, 5 * MINUTE],
  drain: [3 * SECOND, 40 * SECOND],
  destroy: [2 * SECOND, 40 * SECOND],
  linger: [4 * MINUTE, 9 * MINUTE],
} as const;

/** All that Quorate does not control. */
export class World {
  readonly management: Store;
  readonly workload: Store;
  readonly etcd: ModelEtcd;
  readonly hosts = new Map<string, Host>();
  invariants = new Invariants(this);
  readonly transcript: string[] = [];
  /** By Machine name. */
  readonly madeFrom = new Map<string, string>();
  /** Every revision that the spec has had. */
  readonly revisions = new Set<string>();
  /** Each Machine with each revision that an in-place update to has begun. */
  readonly updatesBegun = new Set<string>();
  readonly updater = new Updater(this);
  readonly drained = new Set<string>();
  readonly heldJoins = new Map<string, JoinStage>();
  /** Their etcd members run, but no tunnel reaches them. */
  readonly deafKubelets = new Set<string>();
  /** A disruption budget holds the drain of these Machines. */
  readonly stuckDrains = new Set<string>();
  /** The provider cannot delete these hosts. */
  readonly undeletable = new Set<string>();
  /** A person has seen to it that these hosts never run again. */
  readonly offForGood = new Set<string>();
  readonly backups: Backups;
  /** Each ClusterRestore, as its person wrote it. */
  readonly requests: ClusterRestore[] = [];
  /** Secrets that are gone or damaged, so that no host can be given them. */
  readonly spoiledSecrets = new Set<string>();
  /** A webhook refuses to create these. */
  readonly rejectedKinds = new Set<string>();
  /** Quorate's role does not let it list these. */
  readonly forbiddenKinds = new Set<string>();
  /** The defects of the next hosts to be made. */
  readonly nextDefects: (Defect | undefined)[] = [];
  /** The address that each of them was given. */
  readonly joiningWorkers = new Map<string, string | undefined>();
  readonly servers?: Rke2Servers;
  readonly flavour;
  /** Whether the network from the management cluster to the workload cluster works. */
  linked = true;
  /** Another cluster with the same CAs, for as long as it answers at the endpoint. */
  impostor?: World;
  hostLimit?: number;
  /** Only in stories in which the CAs change. */
  cas?: Cas;
  /** The cluster that the story starts with has been set up. */
  begun = false;
  /** The kubelets refuse the API servers. */
  tunnelsForbidden = false;
  /** When something last broke that no earlier read could have shown. */
  lastBlowAt = 0;
  /** When the host of a running member was last destroyed. */
  lastMemberDestroyedAt = -Infinity;
  readonly defragmentation = new Defragmentation(this);
  /** When a read could first have failed. */
  firstTroubleAt = Infinity;
  /** A restore has not yet brought every object back. */
  restoring = false;
  /** Called when the workload cluster may answer differently than before. */
  onWorkloadChange: () => void = () => {};
  private readonly core = new Core(this);
  private readonly reconcilesAt = new Set<number>();
  /** When each slow step that has begun will be done. */
  private readonly doneAt = new Map<string, number>();
  private reconciling = false;
  private numbered = 0;
  private holder?: Host;

  /** Without `random`, everything takes its usual time. */
  constructor(
    readonly setup: Setup,
    readonly random?: Random,
    readonly clock = new Clock(),
    /** The worlds of a fleet share these, and their clock. Each has a namespace of its `name`. */
    readonly policies?: Store,
    readonly name = 'workload',
  ) {
    this.management = policies ? new Store(clock, name, name) : new Store(clock);
    this.workload = new Store(
      {
        get now() {
          return clock.now + setup.skewMs.workload;
        },
      },
      name,
    );
    this.backups = new Backups(this);
    this.hostLimit = setup.hostLimit;
    this.flavour = FLAVOURS[setup.distro];
    if (setup.distro === 'rke2') this.servers = new Rke2Servers(this);
    this.etcd = new ModelEtcd(this.clock, setup.addRule, () => this.changed());
    this.etcd.database.onAlarm = () => {
      this.lastBlowAt = this.clock.now;
    };
    for (const object of manifests(setup)) this.management.create(object);
    if (setup.externalEtcd && !this.servers)
      for (const purpose of ['etcd', 'apiserver-etcd-client'] as const) addSecret(this, purpose);
    if (setup.machines > 0 && this.plane) addRunningMachines(this, this.plane);
    this.core.reconcile();
    this.begun = true;
    // The controllers need not hear of what they write themselves, since each pass goes as far as it can.
    this.management.onChange(() => this.reconciling || this.changed());
    this.workload.onChange(() => this.changed());
    this.revisions.add(revisionOf(this.plane));
    this.management.onChange((object, before) => {
      if (object.kind === this.flavour.planes.kind && object.spec !== before?.spec)
        this.revisions.add(revisionOf(object));
    });
  }

  get plane(): ControlPlane | undefined {
    return this.management.get(this.flavour.planes, this.flavour.planeName);
  }

  /** Without the workers, and those whose hosts are off for good. */
  get machines(): Machine[] {
    return this.management
      .list(Machines)
      .filter(({ spec, metadata }) => spec.infrastructureRef.kind !== 'None' && !this.offForGood.has(metadata.name));
  }

  /** Workers that join and then leave again, unlike those of a pool. */
  get hasPassingWorkers(): boolean {
    const workers = this.management.list(Machines).filter(({ spec }) => spec.infrastructureRef.kind === 'None');
    return this.servers !== undefined && workers.some(({ spec }) => !spec.version);
  }

  /** What RKE2's bootstrap provider would write into boot data now. */
  get joinAddress(): string | undefined {
    return this.plane?.status?.availableServerIPs?.[0];
  }

  /** Whether an RKE2 host can register at an address: a server's own, or else a load balancer's. */
  answersAt(address: string | undefined): boolean {
    const server = [...this.hosts.values()].findLast((host) => host.address === address);
    return address !== undefined && this.apiIsUp && (server?.servesApi ?? true);
  }

  addHost(name: string, version: string, config: object, seedScript?: string): Host {
    const host = seedScript
      ? new SeedHost(seedScript, this, name, version, config, this.freeSlot)
      : new (this.servers ? Rke2Host : KubeadmHost)(this, name, version, config, this.freeSlot);
    this.hosts.set(name, host);
    return host;
  }

  get workloadNow(): number {
    return this.clock.now + this.setup.skewMs.workload;
  }

  /** Undefined where hosts are made on demand, and 0 while all are in use. */
  get freeSlot(): number | undefined {
    if (this.hostLimit === undefined) return undefined;
    const used = [...this.hosts.values()].filter((host) => !host.destroyed).map((host) => host.slot);
    return Array.from({ length: this.hostLimit }, (_, index) => index + 1).find((slot) => !used.includes(slot)) ?? 0;
  }

  /** The host whose kubelet answers for this Node. */
  hostOf(nodeName: string): Host | undefined {
    for (const host of this.hosts.values()) if (host.nodeName === nodeName && host.node) return host;
    return undefined;
  }

  get virtualIpHolder(): Host | undefined {
    if (!this.setup.virtualIp) return undefined;
    if (!this.holder?.reachable) this.holder = [...this.hosts.values()].find((host) => host.servesApi);
    return this.holder;
  }

  /** Any alarm stops every write. */
  get takesWrites(): boolean {
    return this.apiIsUp && !this.etcd.hasAlarm;
  }

  /** An init starts from nothing. */
  beginEmpty(): void {
    this.etcd.members = [];
    this.workload.wipe();
    this.workload.create(objectOf(Namespaces, { name: 'kube-system' }));
  }

  /** It has the same names, an older version, and a dead member that nobody has cleared away. */
  summonImpostor(): void {
    const other = new World({ ...PLAIN, distro: this.setup.distro }, undefined, this.clock, undefined, 'impostor');
    other.etcd.set(other.etcd.found('gone', 'https://192.0.2.77:2380'), { running: false });
    other.workload.update({ kind: 'DaemonSet' }, 'kube-proxy', {
      spec: {
        template: { spec: { containers: [{ name: 'kube-proxy', image: 'registry.k8s.io/kube-proxy:v1.32.0' }] } },
      },
    });
    other.workload.onChange(({ kind }) =>
      this.invariants.fail('16 (one cluster)', `another cluster's ${kind} is written`),
    );
    this.impostor = other;
  }

  /** Whether this cluster answers at its endpoint. */
  get apiIsUp(): boolean {
    if (this.impostor || (!this.setup.externalEtcd && !this.etcd.hasQuorum())) return false;
    if (this.setup.virtualIp) return this.virtualIpHolder?.servesApi ?? false;
    for (const host of this.hosts.values()) if (host.servesApi) return true;
    return false;
  }

  /** Another cluster under the names of one that has been deleted. */
  beginAgain(): void {
    this.management.wipe();
    this.workload.wipe();
    this.etcd.members = [];
    this.invariants = new Invariants(this);
    for (const object of manifests(this.setup)) this.management.create(object);
  }

  nextNumber(): number {
    return ++this.numbered;
  }

  pace(what: keyof typeof PACE_MS): number {
    const [usual, most] = PACE_MS[what];
    if (!this.random) return usual;
    return this.random.between(usual / 10, this.random.chance(0.05) ? most : usual);
  }

  /** Begins a slow step when it is first asked about, and has the controllers look again once it is done. */
  isDone(key: string, takesMs: () => number): boolean {
    const doneAt = this.doneAt.get(key) ?? this.clock.now + takesMs();
    this.doneAt.set(key, doneAt);
    if (doneAt > this.clock.now) this.changedIn(doneAt - this.clock.now);
    return doneAt <= this.clock.now;
  }

  note(who: string, what: string): void {
    this.transcript.push(`${elapsed(this.clock.now - EPOCH)} ${who.padEnd(11)} ${what}`);
  }

  destroy(host: Host): void {
    if (host.destroyed) return;
    this.invariants.onDestroy(host);
    this.deafKubelets.delete(host.name);
    if (host.member?.running) this.lastMemberDestroyedAt = this.clock.now;
    host.set({ destroyed: true });
  }

  changed(): void {
    this.onWorkloadChange();
    if (!this.reconcilesAt.has(0)) this.reconcileIn(0, this.pace('controller'));
  }

  changedIn(ms: number): void {
    if (!this.reconcilesAt.has(this.clock.now + ms)) this.reconcileIn(this.clock.now + ms, ms);
  }

  private reconcileIn(key: number, ms: number): void {
    this.reconcilesAt.add(key);
    this.clock.after(ms, () => {
      this.reconcilesAt.delete(key);
      this.reconciling = true;
      for (const host of this.apiIsUp ? this.hosts.values() : []) {
        const againMs = host.report();
        if (againMs) this.changedIn(againMs);
      }
      this.servers?.reconcile();
      this.core.reconcile();
      this.reconciling = false;
    });
  }
}
