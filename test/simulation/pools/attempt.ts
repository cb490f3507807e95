import type { Ports } from '../../../activities/ports.js';
import { KubeadmConfigs, KubeadmConfigTemplates } from '../../../src/api/kubeadm-config.js';
import { KubeadmControlPlanes } from '../../../src/api/kubeadm-control-plane.js';
import type { KubeObject } from '../../../src/api/meta.js';
import type { Resource } from '../../../src/api/resource.js';
import type { RoleName } from '../../../src/api/temporal/standalone.js';
import type { Kube, ProviderResource } from '../../../src/clients/kube/kube.js';
import type { Workload } from '../../../src/clients/workload/workload.js';
import { Caller, type Gremlin, type Write } from '../quorate/caller.js';
import { RemoteKube } from '../quorate/remote-kube.js';
import { ModelMachines, ModelMachineTemplates } from '../world/manifests.js';
import type { Store } from '../world/store.js';
import { HUSH } from './tokens.js';
import type { PoolWorld } from './world.js';

const PROVIDED = [
  ModelMachines,
  ModelMachineTemplates,
  KubeadmConfigs,
  KubeadmConfigTemplates,
  KubeadmControlPlanes,
].map((resource) => ({ ...resource, contract: 'v1beta2' }) as ProviderResource);
const TOKEN_SECRET_LENGTH = 16;

/** One attempt at an activity of a standalone role. */
export class RoleAttempt extends Caller implements Ports {
  readonly provided = PROVIDED;
  readonly management: RemoteKube;
  /** When the reads behind its present decision began. */
  readAt = 0;
  private blowsAtRead = 0;
  private subject?: string;

  constructor(
    private readonly world: PoolWorld,
    readonly role: RoleName,
    gremlin: Gremlin,
    onSilence: () => void,
  ) {
    super(world, gremlin, onSilence);
    this.management = new RemoteKube(this, world.management);
  }

  /** Neither a fault nor an edit has struck since its reads began. */
  get couldKnow(): boolean {
    return this.blowsAtRead === this.world.blows;
  }

  randomText = (alphabet: string, length: number): string => {
    let text = length === TOKEN_SECRET_LENGTH ? HUSH : '';
    while (text.length < length) text += alphabet[this.world.random.between(0, alphabet.length - 1)];
    return text;
  };

  readonly workloads: Ports['workloads'] = {
    connect: async () => ({ kube: this.atEndpoint() }) as unknown as Workload,
    answers: async () => this.world.linked,
  };

  /** Each request goes to whichever cluster has the address at that moment. */
  private atEndpoint(): Kube {
    const { world } = this;
    const [own, other] = [new RemoteKube(this, world.workload), new RemoteKube(this, world.otherCluster)];
    return new Proxy(own, { get: (_, key) => Reflect.get(world.addressIsReused ? other : own, key) });
  }

  protected reaches(store: Store): boolean {
    return store !== this.world.workload || this.world.linked;
  }

  /** Every look begins with the workflow's own object, and an attempt may look several times. */
  onRead(verb: 'get' | 'list', { kind }: Resource): void {
    this.subject ??= kind;
    if (verb !== 'get' || kind !== this.subject) return;
    this.readAt = this.world.clock.now;
    this.blowsAtRead = this.world.blows;
  }

  admit<T extends KubeObject>(object: T): T {
    return object;
  }

  onWrite(write: Write): void {
    if (write.before !== write.after) this.world.invariants.onWrite(this, write);
  }
}
