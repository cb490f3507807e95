import type { Ports } from '../../../activities/ports.js';
import type { ControlPlane } from '../../../src/api/control-plane.js';
import { Pods, Secrets } from '../../../src/api/core.js';
import type { KubeObject, Metadata } from '../../../src/api/meta.js';
import { Annotation, secretName } from '../../../src/api/names.js';
import type { Resource } from '../../../src/api/resource.js';
import type { EtcdClient } from '../../../src/etcd/client.js';
import { type Kube, KubeError, type ProviderResource } from '../../../src/kube/kube.js';
import type { Workload } from '../../../src/observe/workload.js';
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

  constructor(
    readonly world: World,
    gremlin: Gremlin,
    onSilence: () => void,
  ) {
    super(world, gremlin, onSilence);
    this.startedAt = world.clock.now;
    this.leader = world.etcd.leader;
    this.management = new RemoteKube(this, world.management, world.policies);
  }

  randomText = (): string => String(this.world.nextNumber());

  readonly workloads: Ports['workloads'] = {
    connect: async ({ name }): Promise<Workload> => {
      if (!this.world.management.get(Secrets, secretName(name, 'kubeconfig')))
        throw new Error(`Secret ${name}-kubeconfig is missing`);
      return {
        kube: new RemoteKube(this, this.world.workload),
        etcd: (node) => this.etcd(node),
        apiServerExpiry: (node) =>
          this.tunnel('certificate', false, 'kube-apiserver', node, (host) => host.bornAt + 365 * DAY),
      };
    },
    answers: async () =>
      this.world.linked && [...this.world.hosts.values()].some((host) => host.reachable && host.joined),
  };

  protected reaches(store: Store): boolean {
    const { workload, linked } = this.world;
    return store !== workload || (linked && this.world.apiIsUp);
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
    if (store === management || resource.kind === 'Node') invariants.onWrite(this, before, after);
  }

  private tunnel<T>(
    name: string,
    writes: boolean,
    component: string,
    node: string,
    effect: (host: Host) => T,
  ): Promise<T> {
    const { world } = this;
    return this.call(name, writes, world.workload, () => {
      if (world.tunnelsForbidden) throw new KubeError(403, 'Forbidden', 'the port-forward is forbidden');
      const host = world.hosts.get(node.split('.')[0]);
      if (!host?.reachable || !world.workload.get(Pods, `${component}-${node}`) || world.deafKubelets.has(host.name))
        throw new Error(`the kubelet of ${node} does not answer`);
      return effect(host);
    });
  }

  private etcd(node: string): EtcdClient {
    const { etcd, invariants } = this.world;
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
      read: () => ask('etcd read', false, (member) => member.read()),
      members: () => ask('etcd members', false, (member) => member.members()),
      alarms: () => ask('etcd alarms', false, (member) => member.alarms()),
      peers: () => ask('etcd peers', false, (member) => member.peers()),
      moveLeader: (id) => ask('etcd moveLeader', true, (member) => member.moveLeader(id)),
      removeMember: (id) =>
        ask('etcd removeMember', true, (member) => {
          // Before etcd has its say, so that its own refusal covers up nothing.
          invariants.onRemoveMember(this, id);
          member.removeMember(id);
        }),
    };
  }
}
