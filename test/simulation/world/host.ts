import { type Node, Nodes, Pods } from '../../../src/api/core.js';
import { Label } from '../../../src/api/names.js';
import { isDeleting } from '../../../src/api/objects.js';
import { conditionOf, timestamp } from '../../../src/objects/conditions.js';
import { MINUTE, SECOND } from '../clock.js';
import type { ModelMember } from './etcd.js';
import { type Defect, defectOf, FIRST_VERSION, ModelMachines, OLD_IMAGE, objectOf } from './manifests.js';
import { REMOVE } from './rke2-servers.js';
import type { World } from './world.js';

export const JOIN_STAGES = ['boot', 'discovery', 'learner', 'start', 'promote', 'node', 'mark'] as const;
export type JoinStage = (typeof JOIN_STAGES)[number];

const COMPONENTS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'etcd'];
const NODE_MONITOR_GRACE_MS = 40 * SECOND;

/** A machine that runs a kubelet and the static pods. How it joins is its distribution's. */
export abstract class Host {
  readonly address: string;
  readonly nodeName: string;
  readonly providerID: string;
  kubeletVersion: string;
  /** When an in-place update last renewed its certificates. */
  certifiedAt?: number;
  /** An in-place update has stopped its static pods and its kubelet. */
  restarting = false;
  readonly createdAtOf: number;
  readonly defect?: Defect;
  on = true;
  cutOff = false;
  destroyed = false;
  /** Its static pods' manifests are gone. */
  retired = false;
  /** The stage that its join is at. Undefined once that has ended, however it did. */
  stage?: JoinStage = 'boot';
  joined = false;
  member?: ModelMember;
  registeredAt = Infinity;
  /** A later Machine on the same hardware has taken its Node over. */
  supplanted = false;
  private silentSince?: number;
  private startedApi = false;

  constructor(
    protected readonly world: World,
    readonly name: string,
    readonly version: string,
    protected readonly config,
    /** Which piece of hardware it is, where that is reused. */
    readonly slot?: number,
  ) {
    const hostname = slot ? `host${slot}` : name;
    this.address = `10.0.0.${slot ?? world.hosts.size + 1}`;
    this.nodeName = `${world.setup.renamesHosts ? name : hostname}${world.setup.longNodeNames ? '.internal' : ''}`;
    this.providerID = `model://${world.name === 'impostor' ? 'other-' : ''}${hostname}`;
    const old = world.management.get(ModelMachines, name)?.spec?.image === OLD_IMAGE;
    this.kubeletVersion = old ? world.flavour.version(FIRST_VERSION) : version;
    this.createdAtOf = world.clock.now;
    this.defect = defectOf(config.spec) ?? world.nextDefects.shift();
  }

  /** The Node that its own kubelet has registered, or taken over. */
  get node(): Node | undefined {
    return this.registeredAt < Infinity && !this.supplanted ? this.world.workload.get(Nodes, this.nodeName) : undefined;
  }

  get reachable(): boolean {
    return this.on && !this.cutOff;
  }

  /** The API server talks to its own etcd member, and so the kubelet stops when that member leaves. */
  get hasStorage(): boolean {
    return (
      this.reachable &&
      !this.retired &&
      !this.restarting &&
      (this.world.setup.externalEtcd ? this.startedApi : Boolean(this.member?.running && !this.member.defragmenting))
    );
  }

  get servesApi(): boolean {
    return this.hasStorage && !this.member?.isLearner && this.defect !== 'apiServer';
  }

  get heartbeats(): boolean {
    return this.hasStorage || (this.reachable && !this.member);
  }

  get isMakingProgress(): boolean {
    return this.stage !== undefined;
  }

  set(changes: Partial<Pick<Host, 'on' | 'cutOff' | 'destroyed' | 'retired' | 'restarting'>>): void {
    Object.assign(this, changes);
    this.on &&= !this.destroyed && !this.world.offForGood.has(this.name);
    if (this.retired || (!this.on && !this.survivesReboot)) this.stage = undefined;
    if (this.member)
      this.world.etcd.set(this.member, {
        running: this.on && !this.retired && !this.restarting && this.member.name !== '',
        cutOff: this.cutOff,
      });
    this.world.changed();
  }

  async boot(role: 'init' | 'join'): Promise<void> {
    const { world } = this;
    for (const stage of role === 'init' ? (['boot'] as const) : this.joinOrder()) {
      this.stage = stage;
      await world.clock.sleep(world.pace(stage === 'boot' ? 'boot' : 'joinStage'));
      while (world.heldJoins.get(this.name) === stage && this.stage) await world.clock.sleep(5 * SECOND);
      await this.persist(stage);
      if (!this.stage) return;
    }
    this.stage = undefined;
    if (role === 'init' && /init/i.test(this.defect ?? '')) return this.failToInitialise();
    if (role === 'init') this.initialise();
    this.joined = true;
  }

  protected failToInitialise(): void {
    this.world.beginEmpty();
    if (!this.world.setup.externalEtcd) this.member = this.world.etcd.found(this.memberName, this.peerURL);
    this.startedApi = true;
    if (this.defect !== 'earlyInit') this.register();
    this.world.changed();
  }

  /** For a cluster that was there before the story began. */
  joinAtOnce(): void {
    const { etcd, setup } = this.world;
    if (!setup.externalEtcd) this.member = etcd.found(this.memberName, this.peerURL);
    if (this.member) this.member.connectedAt = 0;
    this.register();
    this.mark();
    this.stage = undefined;
    this.joined = true;
  }

  /** A person has restored etcd here, and had the server register again if its Node was on its way out. */
  restoreAlone(): void {
    const { etcd, workload } = this.world;
    this.member = etcd.found(this.memberName, this.peerURL);
    if (!this.retired && this.node && !isDeleting(this.node) && !this.node.metadata.annotations?.[REMOVE]) return;
    workload.update(Nodes, this.nodeName, { metadata: { finalizers: [] } });
    this.deleteNode();
    this.retired = false;
    this.register();
    this.mark();
  }

  initialise(): void {
    const { world } = this;
    world.invariants.onInit(this);
    world.beginEmpty();
    this.joinAtOnce();
    world.changed();
  }

  /** What the kubelet and the node controller write. Returns how soon it has to be asked again. */
  report(): number | undefined {
    const { workload, clock } = this.world;
    const { node } = this;
    if (!node) return undefined;
    const linkMs = node.spec?.providerID ? undefined : this.link();
    this.silentSince = this.heartbeats ? undefined : (this.silentSince ?? clock.now);
    const graceLeft = this.silentSince === undefined ? 0 : this.silentSince + NODE_MONITOR_GRACE_MS - clock.now;
    if (graceLeft > 0) return Math.min(graceLeft, linkMs ?? Infinity);
    const status = this.heartbeats ? 'True' : 'Unknown';
    if (conditionOf(node, 'Ready')?.status !== status)
      workload.update(Nodes, this.nodeName, {
        status: { conditions: [{ type: 'Ready', status, lastTransitionTime: timestamp(this.world.workloadNow) }] },
      });
    return linkMs;
  }

  /** The cloud controller. Returns how soon it will act. */
  private link(atOnce = this.world.setup.providerIds === 'atOnce'): number | undefined {
    const { world } = this;
    if (this.defect === 'providerID' || this.destroyed) return undefined;
    if (!atOnce && !world.isDone(`link ${this.name}`, () => world.pace('providerId'))) return MINUTE;
    const providerID = this.defect === 'spelling' ? this.providerID.replace('//', '///zone/') : this.providerID;
    world.workload.update(Nodes, this.nodeName, { spec: { providerID } });
    return undefined;
  }

  /** The Node that an earlier Machine on the same hardware has left. */
  protected get earlierNode(): Node | undefined {
    return this.registeredAt === Infinity ? this.world.workload.get(Nodes, this.nodeName) : undefined;
  }

  deleteNode(): void {
    this.world.workload.delete(Nodes, { name: this.nodeName });
    if (this.world.workload.get(Nodes, this.nodeName)) return;
    for (const component of COMPONENTS) this.world.workload.delete(Pods, { name: `${component}-${this.nodeName}` });
  }

  get peerURL(): string {
    return `https://${this.address}:2380`;
  }

  protected get memberName(): string {
    return this.nodeName;
  }

  /** Boot data runs once. */
  protected get survivesReboot(): boolean {
    return false;
  }

  protected get nodeFinalizers(): string[] | undefined {
    return undefined;
  }

  /** Attempts a stage until it is done, or the join has ended. */
  protected abstract persist(stage: JoinStage): Promise<void>;

  /** Whether its boot data gets it into the cluster right now. */
  protected abstract isAdmitted(): boolean;

  protected promote(member: ModelMember): void {
    this.world.etcd.promote(member);
  }

  private joinOrder(): readonly JoinStage[] {
    const { externalEtcd, nodeFirst } = this.world.setup;
    if (externalEtcd) return ['boot', 'discovery', 'node', 'mark'];
    return nodeFirst ? ['boot', 'discovery', 'node', 'learner', 'start', 'promote', 'mark'] : JOIN_STAGES;
  }

  protected attempt(stage: JoinStage): boolean {
    const { world } = this;
    if (stage === 'boot') return this.defect !== 'network';
    // A promotion is no write, so a full etcd may get a voter that has no Node.
    if (this.cutOff || !(world.takesWrites || (stage === 'promote' && world.apiIsUp && world.etcd.isFull)))
      return false;
    if (stage === 'discovery' || stage === 'node') {
      if (!this.isAdmitted()) return false;
      if (stage === 'discovery') return true;
      if (this.defect === 'kubelet' || (this.member && !this.member.running)) return false;
      this.register();
    } else if (stage === 'mark') this.mark();
    else return this.attemptEtcd(stage);
    return true;
  }

  private attemptEtcd(stage: JoinStage): boolean {
    const { etcd } = this.world;
    try {
      if (stage === 'learner') this.member = etcd.addLearner(this.peerURL);
      else if (!etcd.members.includes(this.member) || this.defect === 'kubelet') return false;
      else if (stage === 'promote') this.promote(this.member);
      else etcd.set(this.member, { name: this.memberName, running: true });
    } catch {
      return false;
    }
    if (stage === 'start' && this.registeredAt < Infinity) this.mirror('etcd');
    return true;
  }

  protected register(): void {
    const { workload, clock, hosts, workloadNow, setup } = this.world;
    for (const other of hosts.values()) if (other !== this && other.nodeName === this.nodeName) other.supplanted = true;
    const status = {
      conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: timestamp(workloadNow) }],
      addresses: [{ type: 'InternalIP', address: this.address }],
      nodeInfo: { kubeletVersion: this.kubeletVersion },
    };
    if (this.earlierNode) workload.update(Nodes, this.nodeName, { status });
    else workload.create(objectOf(Nodes, { name: this.nodeName, finalizers: this.nodeFinalizers }, { status }));
    this.registeredAt = clock.now;
    this.startedApi = true;
    if (!this.node?.spec?.providerID) this.link(!this.world.begun || setup.providerIds === 'atOnce');
    for (const component of COMPONENTS)
      if (component !== 'etcd' || this.member) this.mirror(component);
      else workload.delete(Pods, { name: `etcd-${this.nodeName}` });
  }

  private mirror(component: string): void {
    const { workload } = this.world;
    if (!workload.get(Nodes, this.nodeName)) return;
    const metadata = {
      name: `${component}-${this.nodeName}`,
      namespace: 'kube-system',
      labels: { component, tier: 'control-plane' },
    };
    const ready = component === 'kube-apiserver' && this.defect === 'apiServer' ? 'False' : 'True';
    const status = { phase: 'Running', conditions: [{ type: 'Ready', status: ready }] };
    workload.delete(Pods, metadata);
    workload.create(objectOf(Pods, metadata, { spec: { nodeName: this.nodeName }, status }));
  }

  protected mark(): void {
    const taints = [{ key: Label.controlPlaneNode, effect: 'NoSchedule' }];
    this.world.workload.update(Nodes, this.nodeName, {
      metadata: { labels: { [Label.controlPlaneNode]: '' } },
      spec: { taints },
    });
  }
}
