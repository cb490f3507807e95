import { type Cluster, Clusters } from '../../../src/api/cluster.js';
import { Namespaces, Nodes } from '../../../src/api/core.js';
import { KubeadmConfigs } from '../../../src/api/kubeadm-config.js';
import { type Machine, Machines } from '../../../src/api/machine.js';
import { isDeleting, refOf } from '../../../src/api/objects.js';
import { type MachineDeployment, MachineDeployments } from '../../../src/api/pool.js';
import { isTrue } from '../../../src/objects/conditions.js';
import { Clock, EPOCH, elapsed, SECOND } from '../clock.js';
import type { Random } from '../random.js';
import { CLUSTER, ModelMachines, objectOf } from '../world/manifests.js';
import { Store } from '../world/store.js';
import { ControlPlane } from './control-plane.js';
import { collectGarbage } from './garbage.js';
import { PoolInvariants } from './invariants.js';
import { manifests, POOL, type Setup } from './manifests.js';
import { type Host, Provider } from './provider.js';
import { cleanTokens } from './tokens.js';

/** All that a pool's roles do not control. */
export class PoolWorld {
  readonly clock = new Clock();
  readonly management = new Store(this.clock);
  readonly workload = new Store(this.clock);
  /** It shares the workload cluster's CA, and has no Nodes. */
  readonly otherCluster = new Store(this.clock);
  readonly transcript: string[] = [];
  /** When each Machine was first created, by name. A restore gives the object a later time. */
  readonly createdAt = new Map<string, string | undefined>();
  readonly controlPlane: ControlPlane;
  readonly provider: Provider;
  readonly invariants: PoolInvariants;
  /** Whether the network from the management cluster to the workload cluster works. Hosts join regardless. */
  linked = true;
  /** While the link is down, the other cluster answers at the endpoint. */
  addressIsReused = false;
  temporalIsUp = true;
  /** A restore has not yet brought every object back. */
  restoring = false;
  /** Counts the faults and edits, none of which an earlier read could have shown. */
  blows = 0;
  /** When Quorate was last kept from its work. */
  hinderedAt = 0;

  constructor(
    readonly setup: Setup,
    readonly random: Random,
  ) {
    const system = objectOf(Namespaces, { name: 'kube-system' }, {});
    // A store numbers its UIDs, so these two differ only if they are not both the first object.
    this.otherCluster.create(objectOf(Namespaces, { name: 'default' }, {}));
    this.otherCluster.create(system);
    const { uid } = refOf(this.workload.create(system));
    for (const object of manifests(setup, uid)) this.management.create(object);
    this.management.onChange(({ kind, metadata: { name, creationTimestamp } }) => {
      if (kind === Machines.kind && !this.createdAt.has(name)) this.createdAt.set(name, creationTimestamp);
    });
    this.controlPlane = new ControlPlane(this);
    this.provider = new Provider(this);
    this.invariants = new PoolInvariants(this);
    collectGarbage(this);
    cleanTokens(this);
  }

  get cluster(): Cluster | undefined {
    return this.management.get(Clusters, CLUSTER);
  }

  get pool(): MachineDeployment | undefined {
    return this.management.get(MachineDeployments, POOL);
  }

  get machines(): Machine[] {
    return this.management.list(Machines);
  }

  hostOf(machine: Machine): Host | undefined {
    return this.provider.hosts.get(machine.spec.infrastructureRef.name);
  }

  /** As the workload cluster has it, so a host that has just died serves until its Node says otherwise. */
  serves(machine: Machine): boolean {
    const host = this.hostOf(machine);
    return !isDeleting(machine) && host?.joinedAt !== undefined && isTrue(this.workload.get(Nodes, host.name), 'Ready');
  }

  /** By what its parts really hold, and not by any label or hash of the planner's. */
  isOfTodaysTemplate({ spec }: Machine): boolean {
    const wanted = this.pool?.spec.template.spec;
    const host = this.management.get(ModelMachines, spec.infrastructureRef.name);
    const config = this.management.get(KubeadmConfigs, spec.bootstrap.configRef?.name ?? '');
    return (
      spec.version === wanted?.version &&
      (!host || host.spec?.image === wanted?.infrastructureRef.name) &&
      (!config || config.spec?.preKubeadmCommands?.[0] === wanted?.bootstrap.configRef?.name)
    );
  }

  /** No outage, pause or mishap has been in Quorate's way for so long. */
  hasRunWellFor(ms: number): boolean {
    const free = this.linked && this.temporalIsUp && !this.restoring && !this.cluster?.spec.paused;
    return free && this.clock.now - this.hinderedAt >= ms;
  }

  /** Makes a trigger that runs a controller's pass a moment later, once for any number of calls. */
  controller(pass: () => void): () => void {
    let due = false;
    return () => {
      if (due) return;
      due = true;
      this.clock.after(this.random.between(20, this.random.chance(0.05) ? 5 * SECOND : 300), () => {
        due = false;
        pass();
      });
    };
  }

  /** Call for each fault or edit. */
  strike(words: string, effect?: 'status stands'): void {
    this.note('>', words);
    this.blows++;
    if (!effect) this.invariants.settled = false;
  }

  note(who: string, what: string): void {
    this.transcript.push(`${elapsed(this.clock.now - EPOCH)} ${who.padEnd(11)} ${what}`);
  }
}
