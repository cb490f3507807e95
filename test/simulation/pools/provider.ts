import { Nodes, Secrets } from '../../../src/api/core.js';
import { Machines } from '../../../src/api/machine.js';
import { isDeleting } from '../../../src/api/objects.js';
import type { ProviderObject } from '../../../src/api/provider.js';
import { conditionOf, timestamp } from '../../../src/objects/conditions.js';
import { MINUTE, SECOND } from '../clock.js';
import { ModelMachines, objectOf } from '../world/manifests.js';
import { BROKEN } from './manifests.js';
import { lifeLeftMs, tokenIn } from './tokens.js';
import type { PoolWorld } from './world.js';

const FINALIZER = 'infrastructure.cluster.x-k8s.io/model';
/** How long the node controller waits for a silent kubelet. */
const NODE_GRACE_MS = 40 * SECOND;

export interface Host {
  /** Also the name of its ModelMachine and of its Node. */
  name: string;
  providerID: string;
  /** From the boot data, which a host reads once. */
  token?: string;
  broken: boolean;
  provisioned: boolean;
  booting: boolean;
  powered: boolean;
  going?: boolean;
  joinedAt?: number;
  /** When its Node last turned ready. */
  readyAt?: number;
  /** When its provider ID was first reported, by which alone a Machine can be matched to its Node. */
  namedAt?: number;
}

/** An infrastructure provider, its hosts, and their Nodes. */
export class Provider {
  /** Those that have not been destroyed. */
  readonly hosts = new Map<string, Host>();
  /** So many of the next hosts boot for more than an hour. */
  slowBoots = 0;
  private made = 0;
  private readonly reconcile: () => void;

  constructor(private readonly world: PoolWorld) {
    this.reconcile = world.controller(() => {
      if (world.cluster?.spec.paused) return;
      for (const object of world.management.list(ModelMachines)) this.tend(object);
    });
    world.management.onChange(({ kind, metadata }, before) => {
      if (kind === ModelMachines.kind || metadata.generation !== before?.metadata.generation) this.reconcile();
    });
  }

  power(host: Host, powered: boolean): void {
    host.powered = powered;
    this.world.clock.after(powered ? 5 * SECOND : NODE_GRACE_MS, () => this.reportNode(host));
  }

  private tend(object: ProviderObject): void {
    const { management } = this.world;
    const { name, ownerReferences } = object.metadata;
    const host = this.hosts.get(name);
    if (isDeleting(object)) {
      if (host) this.destroy(host);
      else management.update(object, name, { metadata: { finalizers: null } });
      return;
    }
    const owner = ownerReferences?.find(({ kind }) => kind === Machines.kind);
    const machine = owner && management.get(Machines, owner.name);
    if (!machine) return;
    management.update(object, name, { metadata: { finalizers: [FINALIZER] } });
    const data = management.get(Secrets, machine.spec.bootstrap.dataSecretName ?? '');
    if (!host && data) this.make(name, object.spec?.image === BROKEN, tokenIn(data));
    if (!host?.provisioned) return;
    host.namedAt ??= this.world.clock.now;
    management.update(object, name, {
      spec: { providerID: host.providerID },
      status: { initialization: { provisioned: true } },
    });
  }

  private make(name: string, broken: boolean, token: string | undefined): void {
    const { clock, random } = this.world;
    const providerID = `model://${++this.made}`;
    const host: Host = { name, providerID, token, broken, provisioned: false, booting: true, powered: true };
    this.hosts.set(name, host);
    clock.after(random.between(SECOND, 10 * SECOND), () => {
      host.provisioned = true;
      this.reconcile();
    });
    const slow = this.slowBoots > 0;
    if (slow) this.slowBoots--;
    const bootMs = slow ? random.between(61 * MINUTE, 90 * MINUTE) : random.between(3 * SECOND, 40 * SECOND);
    clock.after(bootMs, () => this.join(host));
  }

  private join(host: Host): void {
    const { world } = this;
    const { name, providerID } = host;
    host.booting = false;
    if (!host.powered || host.broken) return;
    const admitted = lifeLeftMs(world, host.token) > 0;
    world.note('host', `${name} ${admitted ? 'joins' : 'is refused: its token is not valid'}`);
    if (!admitted) return;
    host.joinedAt = world.clock.now;
    // A Node that was left behind under this name.
    world.workload.delete(Nodes, { name });
    world.workload.create(objectOf(Nodes, { name }, { spec: { providerID }, status: this.nodeStatus('False') }));
    world.clock.after(world.random.between(100, 10 * SECOND), () => this.reportNode(host));
  }

  private reportNode(host: Host): void {
    const { name, providerID, powered } = host;
    const { world } = this;
    const node = world.workload.get(Nodes, name);
    const status = powered ? 'True' : 'Unknown';
    if (node?.spec?.providerID !== providerID || conditionOf(node, 'Ready')?.status === status) return;
    if (powered) host.readyAt = world.clock.now;
    else if (this.hosts.has(name) && !host.going) world.blows++;
    world.note('host', `Node ${name} is ${powered ? 'ready' : 'unreachable'}`);
    world.workload.update(Nodes, name, { status: this.nodeStatus(status) });
  }

  private nodeStatus(status: string): object {
    return { conditions: [{ type: 'Ready', status, lastTransitionTime: timestamp(this.world.clock.now) }] };
  }

  private destroy(host: Host): void {
    if (host.going) return;
    const { clock, random } = this.world;
    host.going = true;
    this.power(host, false);
    clock.after(random.between(SECOND, random.chance(0.1) ? 3 * MINUTE : 10 * SECOND), () => {
      this.hosts.delete(host.name);
      this.reconcile();
    });
  }
}
