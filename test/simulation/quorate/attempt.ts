import type { Ports } from '../../../activities/ports.js';
import type { ControlPlane } from '../../../src/api/control-plane.js';
import { Pods, Secrets } from '../../../src/api/core.js';
import type { KubeObject, Metadata } from '../../../src/api/meta.js';
import { Annotation, secretName } from '../../../src/api/names.js';
import type { Resource } from '../../../src/api/resource.js';
import type { EtcdClient } from '../../../src/clients/etcd/client.js';
import { type Kube, KubeError, type ProviderResource } from '../../../src/clients/kube/kube.js';
import type { Workload } from '../../../src/clients/workload/workload.js';
import { DAY } from '../clock.js';
import type { ModelMember } from '../world/etcd.js';
import type { Host } from '../world/host.js';
import { ModelMachines, ModelMachineTemplates } from '../world/manifests.js';
import type { Store } from '../world/store.js';
import type { World } from '../world/world.js';
import { Caller, type Gremlin, type Write } from './caller.js';
import { RemoteKube } from './remote-kube.js';

const PROVIDED = [ModelMachines, ModelMachineTemplates].map(
  (resource): ProviderResource => ({ ...resource, contract: 'v1beta2' }),
);

/** One attempt at an activity of the control plane role. */
export class Attempt extends Caller implements Ports {
  readonly provided = PROVIDED;
  readonly management: Kube;
  readonly startedAt: number;
  /** The control plane as it was when this attempt claimed its intent. */
  claimed?: ControlPlane;
  /** The etcd leader when its reads began. */
  readonly leader?: ModelMember;
  readonly voters: ModelMember[];
  readonly soundVoters: number;
  /** NOSPACE was the only alarm when its reads began. */
  readonly wasFull: boolean;
  /** The workload cluster has failed to answer one of its calls. */
  unanswered = false;
  /** It is no activity, but a pass of the watcher's. */
  onCaches = false;
  /** A pass of the watcher's may go by an earlier one's reads. */
  askedEtcd = false;
  /** It has tried to read the workload cluster itself. */
  connected = false;
  /** The cluster that its connection leads to. */
  private readonly target: World;

  constructor(
    readonly world: World,
    gremlin: Gremlin,
    onSilence: () => void,
  ) {
    super(world, gremlin, onSilence);
    this.startedAt = world.clock.now;
    this.leader = world.etcd.leader;
    this.target = world.impostor ?? world;
    this.voters = world.etcd.voters;
    this.soundVoters = this.voters.filter(world.etcd.isSound).length;
    this.wasFull = world.etcd.isFull;
    this.management = new RemoteKube(this, world.management, world.policies);
  }

  override now = (): number => this.world.clock.now + this.world.setup.skewMs.quorate;

  randomText = (): string => String(this.world.nextNumber());

  callExtension: Ports['callExtension'] = (_, __, request) =>
    this.call('ask the extension', false, this.world.management, () => this.world.updater.canUpdate(request));

  readonly workloads: Ports['workloads'] = {
    connect: async ({ name }): Promise<Workload> => {
      this.connected = true;
      if (!this.world.management.get(Secrets, secretName(name, 'kubeconfig')))
        throw new Error(`Secret ${name}-kubeconfig is missing`);
      return {
        kube: new RemoteKube(this, this.target.workload),
        etcd: (node, metricsPorts) => this.etcd(node, metricsPorts),
        apiServerExpiry: (node) =>
          this.tunnel(
            'certificate',
            false,
            'kube-apiserver',
            node,
            (host) => (host.certifiedAt ?? host.createdAtOf) + 365 * DAY,
          ),
      };
    },
    answers: async () =>
      this.world.linked &&
      [...this.world.hosts.values()].some((host) => host.reachable && (host.joined || host.hasStorage)),
  };

  protected reaches(store: Store): boolean {
    const { world, target } = this;
    const answers = store !== target.workload || (world.linked && target.apiIsUp);
    this.unanswered ||= !answers;
    if (!answers) world.firstTroubleAt = Math.min(world.firstTroubleAt, world.clock.now);
    return answers;
  }

  override call<T>(name: string, writes: boolean, store: Store, effect: () => T): Promise<T> {
    const { workload, etcd } = this.target;
    if (!writes || store !== workload || name.startsWith('etcd')) return super.call(name, writes, store, effect);
    return super.call(name, writes, store, () => {
      if (etcd.hasAlarm) throw new KubeError(500, 'InternalError', 'etcdserver: mvcc: database space exceeded');
      return effect();
    });
  }

  onRead(verb: 'get' | 'list', { kind, plural }: Resource): void {
    if (verb === 'list' && this.world.forbiddenKinds.has(kind))
      throw new KubeError(403, 'Forbidden', `${plural} is forbidden`);
  }

  admit<T extends KubeObject>(object: T): T {
    const { setup, rejectedKinds, flavour } = this.world;
    if (rejectedKinds.has(object.kind)) throw new KubeError(422, 'Invalid', 'a webhook denied the request');
    if (!setup.webhook || object.kind !== flavour.configs.kind) return object;
    return { ...object, spec: { ...object.spec, ...flavour.alteration } };
  }

  onWrite({ store, resource, before, after, patch }: Write): void {
    const { management, invariants } = this.world;
    if ((patch?.metadata as Partial<Metadata>)?.annotations?.[Annotation.intent]) this.claimed = after as ControlPlane;
    if (store === management || resource.kind !== 'Secret') invariants.onWrite(this, before, after);
  }

  private tunnel<T>(
    name: string,
    writes: boolean,
    component: string,
    node: string,
    effect: (host: Host) => T,
  ): Promise<T> {
    const world = this.target;
    return this.call(name, writes, world.workload, () => {
      if (world.tunnelsForbidden) throw new KubeError(403, 'Forbidden', 'the port-forward is forbidden');
      const host = world.hostOf(node);
      if (!host?.reachable || !world.workload.get(Pods, `${component}-${node}`) || world.deafKubelets.has(host.name))
        throw new Error(`the kubelet of ${node} does not answer`);
      return effect(host);
    });
  }

  private etcd(node: string, metricsPorts?: readonly number[]): EtcdClient {
    const { invariants, setup, servers } = this.world;
    const { etcd } = this.target;
    this.askedEtcd = true;
    // RKE2 serves no metrics on the client port.
    const metrics = setup.metrics && (!servers || metricsPorts?.length);
    const ask = <T>(
      name: string,
      writes: boolean,
      question: (answers: ReturnType<typeof etcd.answers>) => T,
    ): Promise<T> =>
      this.tunnel(name, writes, 'etcd', node, ({ member }) => {
        if (!member) throw new Error('the connection to etcd was refused');
        return question(etcd.answers(member));
      });
    return {
      status: () => ask('etcd status', false, (member) => member.status()),
      // It comes with the metrics that `peers` reads, or is known from earlier ones.
      quota: async () => (metrics && !this.unlucky ? etcd.database.quota : undefined),
      read: () => ask('etcd read', false, (member) => member.read()),
      members: () => ask('etcd members', false, (member) => member.members()),
      alarms: () => ask('etcd alarms', false, (member) => member.alarms()),
      hash: (revision) =>
        ask('etcd hash', false, (member) => {
          invariants.restore.compared.add(this.target.hostOf(node).member);
          return member.hash(revision);
        }),
      raftSnapshots: () => ask('etcd raftSnapshots', false, (member) => member.raftSnapshots()),
      traffic: () => Promise.reject(new Error('only the probe asks for this')),
      peers: () => ask('etcd peers', false, (member) => (metrics ? member.peers() : {})),
      moveLeader: (id) => ask('etcd moveLeader', true, (member) => member.moveLeader(id)),
      defragment: async () => {
        const { ended } = await this.tunnel('etcd defragment', true, 'etcd', node, ({ name, member }) => {
          etcd.answers(member).defragment(0);
          if (this.target !== this.world)
            invariants.fail('16 (one cluster)', "another cluster's member is defragmented");
          invariants.onDefragment(this, member);
          return { ended: this.target.defragmentation.begin(name, member) };
        });
        const error = await ended;
        // The worker may die while it waits.
        await this.call('etcd defragmented', true, this.world.management, () => {});
        if (error) throw error;
      },
      compact: (revision) =>
        ask('etcd compact', true, (member) => {
          if (this.target !== this.world) invariants.fail('16 (one cluster)', "another cluster's etcd is compacted");
          invariants.space.onCompact(this);
          member.compact(revision, 0);
        }),
      disarmNoSpace: (id) =>
        ask('etcd disarm', true, (member) => {
          if (this.target !== this.world) invariants.fail('16 (one cluster)', "another cluster's alarm is disarmed");
          invariants.space.onDisarm(this);
          member.disarmNoSpace(id);
        }),
      removeMember: (id) =>
        ask('etcd removeMember', true, (member) => {
          // Before etcd has its say, so that its own refusal covers up nothing.
          if (this.target !== this.world) invariants.fail('16 (one cluster)', "another cluster's member is removed");
          invariants.onRemoveMember(this, id);
          member.removeMember(id);
        }),
    };
  }
}
