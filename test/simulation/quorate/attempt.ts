import type { Ports } from '../../../activities/ports.js';
import type { ControlPlane } from '../../../src/api/control-plane.js';
import { Pods, Secrets } from '../../../src/api/core.js';
import type { KubeObject, Metadata } from '../../../src/api/meta.js';
import { Annotation, secretName } from '../../../src/api/names.js';
import type { Resource } from '../../../src/api/resource.js';
import type { EtcdClient } from '../../../src/etcd/client.js';
import {
  type Key,
  type Kube,
  KubeError,
  type MergePatch,
  type ProviderResource,
  type Selection,
  type Target,
  type WriteOptions,
} from '../../../src/kube/kube.js';
import type { Workload } from '../../../src/observe/workload.js';
import { DAY, SECOND } from '../clock.js';
import type { ModelMember } from '../world/etcd.js';
import type { Host } from '../world/host.js';
import { ModelMachines, ModelMachineTemplates } from '../world/manifests.js';
import type { Store } from '../world/store.js';
import type { World } from '../world/world.js';

/**
 * `refused` has no effect, and `lostReply` has. `slow` lands just inside the request's deadline. After `crash` the
 * worker is dead, and after `freeze` it stands still for long and then goes on.
 */
export const MISHAPS = ['refused', 'lostReply', 'slow', 'crash', 'freeze'] as const;
export type Mishap = (typeof MISHAPS)[number];

/** Decides what goes wrong with a call, which is named as in `create Machine` or `etcd removeMember`. */
export type Gremlin = (call: string, writes: boolean) => Mishap | undefined;

const PROVIDED = [ModelMachines, ModelMachineTemplates].map(
  (resource): ProviderResource => ({ ...resource, contract: 'v1beta2' }),
);
const NEVER = new Promise<never>(() => {});

/** One attempt at an activity, and the network between it and the world. */
export class Attempt implements Ports {
  readonly management: Kube;
  readonly startedAt: number;
  /** The control plane as it was when this attempt claimed its intent. */
  claimed?: ControlPlane;
  /** The etcd leader when its reads began. */
  readonly leader?: ModelMember;
  /** Some call of it has met a mishap. */
  unlucky = false;
  private frozenUntil = 0;

  constructor(
    readonly world: World,
    private readonly gremlin: Gremlin,
    /** Called when the attempt stops heartbeating. */
    private readonly onSilence: () => void,
  ) {
    this.startedAt = world.clock.now;
    this.leader = world.etcd.leader;
    this.management = new RemoteKube(this, world.management);
  }

  now = (): number => this.world.clock.now;
  sleep = (ms: number): Promise<void> => this.world.clock.sleep(ms);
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

  async call<T>(name: string, writes: boolean, store: Store, effect: () => T): Promise<T> {
    const { world } = this;
    const { clock, random } = world;
    const mishap = this.gremlin(name, writes);
    if (mishap) this.unlucky = true;
    const latency = mishap === 'slow' ? (random?.between(SECOND, 8 * SECOND) ?? 8 * SECOND) : writes ? 20 : 0;
    if (latency) await clock.sleep(latency);
    let outcome: { value: T } | { error: unknown };
    try {
      if (store === world.workload && !(world.linked && world.apiIsUp)) throw new Error('the connection was refused');
      if (mishap === 'refused') throw new KubeError(500, 'InternalError', 'etcdserver: leader changed');
      outcome = { value: effect() };
    } catch (error) {
      outcome = { error };
    }
    if (mishap === 'crash' || mishap === 'freeze') {
      this.frozenUntil = mishap === 'crash' ? Infinity : clock.now + (random?.between(3, 90) ?? 60) * SECOND;
      this.onSilence();
    }
    if (this.frozenUntil === Infinity) return NEVER;
    if (this.frozenUntil > clock.now) await clock.sleep(this.frozenUntil - clock.now);
    if (mishap === 'lostReply') throw new Error('the connection was reset');
    if ('error' in outcome) throw outcome.error;
    return outcome.value;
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

class RemoteKube implements Kube {
  constructor(
    private readonly attempt: Attempt,
    private readonly store: Store,
  ) {}

  get<T extends KubeObject>(resource: Resource<T>, { name }: Key): Promise<T | undefined> {
    return this.attempt.call('get', false, this.store, () => this.store.get(resource, name));
  }

  list<T extends KubeObject>(resource: Resource<T>, selection?: Selection): Promise<T[]> {
    return this.attempt.call('list', false, this.store, () => {
      if (this.attempt.world.forbiddenKinds.has(resource.kind))
        throw new KubeError(403, 'Forbidden', `${resource.plural} is forbidden`);
      return this.store.list(resource, selection);
    });
  }

  create<T extends KubeObject>(resource: Resource<T>, object: T): Promise<T> {
    return this.write('create', resource, object.metadata.name, () => this.store.create(this.admit(object)));
  }

  patch<T extends KubeObject>(
    resource: Resource<T>,
    target: Target,
    patch: MergePatch,
    options?: WriteOptions,
  ): Promise<T> {
    return this.write('patch', resource, target.name, () => {
      const patched = this.store.patch(resource, target, patch, options?.subresource);
      if ((patch.metadata as Partial<Metadata>)?.annotations?.[Annotation.intent])
        this.attempt.claimed = patched as KubeObject as ControlPlane;
      return patched;
    });
  }

  delete(resource: Resource, target: Target): Promise<void> {
    return this.write('delete', resource, target.name, () => this.store.delete(resource, target));
  }

  async evict(): Promise<void> {
    throw new Error('the control plane role evicts nothing');
  }

  async resolve({ kind }: { kind: string }): Promise<ProviderResource | undefined> {
    return PROVIDED.find((resource) => resource.kind === kind);
  }

  private write<T>(verb: string, resource: Resource, name: string, effect: () => T): Promise<T> {
    const { attempt, store } = this;
    return attempt.call(`${verb} ${resource.kind}`, true, store, () => {
      const before = store.get(resource, name);
      const result = effect();
      if (store === attempt.world.management || resource.kind === 'Node')
        attempt.world.invariants.onWrite(attempt, before, store.get(resource, name));
      return result;
    });
  }

  private admit<T extends KubeObject>(object: T): T {
    const { setup, rejectedKinds, flavour } = this.attempt.world;
    if (rejectedKinds.has(object.kind)) throw new KubeError(422, 'Invalid', 'a webhook denied the request');
    if (!setup.webhook || object.kind !== flavour.configs.kind) return object;
    return { ...object, spec: { ...object.spec, ...flavour.alteration } };
  }
}
