import { Clusters } from '../../../src/api/cluster.js';
import { type Node, Nodes, Secrets } from '../../../src/api/core.js';
import { MachineHealthChecks } from '../../../src/api/health-check.js';
import { type Machine, Machines } from '../../../src/api/machine.js';
import { Annotation, Finalizer, HookPrefix } from '../../../src/api/names.js';
import {
  annotationOf,
  asController,
  asOwner,
  hasAnnotation,
  isControlledBy,
  isDeleting,
  isOwnedBy,
} from '../../../src/api/objects.js';
import { SEED_FILES } from '../../../src/api/restore.js';
import { secretText } from '../../../src/clients/kube/secret-data.js';
import {
  conditionOf,
  type DesiredCondition,
  isFalse,
  isTrue,
  newCondition,
  withConditions,
} from '../../../src/objects/conditions.js';
import { MINUTE } from '../clock.js';
import { sweepGarbage } from './garbage.js';
import type { Host } from './host.js';
import { CLUSTER, ModelMachines, OF_CLUSTER, objectOf } from './manifests.js';
import type { World } from './world.js';

const UNHEALTHY_AFTER_MS = 2 * MINUTE;
const STARTUP_TIMEOUT_MS = 10 * MINUTE;

/** Everybody else in the management cluster: Cluster API's core, its bootstrap provider and the infrastructure. */
export class Core {
  private readonly dismantled = new Set<string>();
  /** By Machine. Boot data is rendered once, with the files that its Secrets had then. */
  private readonly seedScripts = new Map<string, string>();
  private sweptAt = 0;

  constructor(private readonly world: World) {}

  reconcile(): void {
    const { management } = this.world;
    this.world.updater.discover();
    if (!this.reconcileCluster()) return;
    for (const machine of management.list(Machines)) {
      // A deleted Machine gets a host, an address and a Node for as long as a hook holds it.
      if (!isDeleting(machine) || hasAnnotation(machine, this.world.flavour.hook)) this.bringUp(machine);
      this.world.updater.reconcile(machine);
      if (isDeleting(machine)) this.takeDown(management.get(Machines, machine.metadata.name));
    }
    this.collectGarbage();
  }

  private reconcileCluster(): boolean {
    const { management, plane, setup } = this.world;
    const cluster = management.get(Clusters, CLUSTER);
    if (!cluster || cluster.spec.paused) return false;
    if (plane && !isOwnedBy(plane, cluster))
      management.update(plane, plane.metadata.name, {
        metadata: { labels: OF_CLUSTER, ownerReferences: [asOwner(cluster)] },
      });
    const controlPlaneInitialized = plane?.status?.initialization?.controlPlaneInitialized;
    const failureDomains = setup.domains.map((name) => ({ name, controlPlane: !name.startsWith('workers') }));
    management.update(Clusters, CLUSTER, {
      status: { initialization: { infrastructureProvisioned: true, controlPlaneInitialized }, failureDomains },
    });
    if (plane && isDeleting(cluster)) management.delete(plane, { name: plane.metadata.name });
    return true;
  }

  private bringUp(machine: Machine): void {
    const { world } = this;
    const { management } = world;
    const { name } = machine.metadata;
    const parts = [management.get(world.flavour.configs, name), management.get(ModelMachines, name)];
    if (!machine.metadata.finalizers)
      management.update(Machines, name, { metadata: { finalizers: [Finalizer.machine] } });
    if (!parts[0] || !parts[1]) return;
    for (const part of parts)
      if (part && !isControlledBy(part, machine)) {
        // Core takes the control plane off, and leaves other owners.
        const others = part.metadata.ownerReferences?.filter(
          ({ kind, controller }) => !controller && kind !== world.flavour.planes.kind,
        );
        management.update(part, name, { metadata: { ownerReferences: [...(others ?? []), asController(machine)] } });
      }
    const host = world.hosts.get(name) ?? this.provision(machine);
    if (!host) return;

    const [only, rival] = world.workload.list(Nodes).filter(({ spec }) => spec?.providerID === host.providerID);
    // Metal3 names its host only once it has found the Node. Core goes by the provider ID alone, whosever Node it is.
    const named = world.setup.providerIds !== 'afterNode' || machine.spec.providerID || host.node?.spec?.providerID;
    const node = world.apiIsUp && named && !rival ? only : undefined;
    // The reference is set once, and the health check and the deletion go by its name.
    const nodeRef = machine.status?.nodeRef ?? (node && { name: node.metadata.name });
    const checked = nodeRef && world.workload.get(Nodes, nodeRef.name);
    // Before the cluster is initialised, a health check needs no connection to see a host that is late.
    const early = !management.get(Clusters, CLUSTER)?.status?.initialization?.controlPlaneInitialized;
    const desiredConditions = [
      // Hardware reports its power, but not its network.
      newCondition('InfrastructureReady', host.on, host.on ? 'Ready' : 'PoweredOff', host.on ? '' : 'The host is off'),
      ...(world.apiIsUp ? [newCondition('NodeReady', isTrue(node, 'Ready'), 'Node')] : []),
      ...(!isDeleting(machine) && (world.apiIsUp || (early && !host.joined)) ? this.check(machine, host, checked) : []),
    ];
    const judged = {
      status: { conditions: withConditions(machine, desiredConditions, world.clock.now) },
      metadata: machine.metadata,
    };
    const gates = ['NodeReady', ...(machine.spec.readinessGates ?? []).map(({ conditionType }) => conditionType)];
    const failed = gates.some((gate) => isFalse(judged, gate)) || isFalse(judged, 'HealthCheckSucceeded');
    const ready = failed || isDeleting(machine) ? false : gates.every((gate) => isTrue(judged, gate)) || undefined;
    management.update(Machines, name, {
      spec: { providerID: named ? host.providerID : undefined, bootstrap: { dataSecretName: name } },
      status: {
        addresses: world.setup.addresses ? [{ type: 'InternalIP', address: host.address }] : undefined,
        nodeRef,
        nodeInfo: node?.status?.nodeInfo,
        certificatesExpiryDate: annotationOf(parts[0], Annotation.certificatesExpiry),
        conditions: withConditions(
          judged,
          ['Ready', 'Available'].map((type) => newCondition(type, ready, isDeleting(machine) ? 'Deleting' : 'Ready')),
          world.clock.now,
        ),
      },
    });
  }

  /** Like upstream's bootstrap provider, it goes by the Cluster's status and not by the config's sections. */
  private provision({ metadata: { name }, spec }: Machine): Host | undefined {
    const { world } = this;
    const { management } = world;
    const joins = management.get(Clusters, CLUSTER)?.status?.initialization?.controlPlaneInitialized;
    if (world.spoiledSecrets.size > 0 || (joins && world.servers && !world.joinAddress)) return undefined;
    const { files } = management.get(world.flavour.configs, name).spec;
    const source = files?.find(({ path }) => path === SEED_FILES.script.path)?.contentFrom.secret;
    if (source && !spec.bootstrap.dataSecretName) {
      const secret = management.get(Secrets, source.name);
      if (!secret) return undefined;
      this.seedScripts.set(name, secretText(secret, source.key));
    } else if (joins && !world.servers && !spec.bootstrap.dataSecretName) {
      if (!world.takesWrites) return undefined;
      const id = name.padStart(6, '0');
      world.workload.create(objectOf(Secrets, { name: `bootstrap-token-${id}` }));
      const discovery = { bootstrapToken: { token: `${id}.canarycanarycana` } };
      management.update(world.flavour.configs, name, { spec: { joinConfiguration: { discovery } } });
    }
    management.update(Machines, name, { spec: { bootstrap: { dataSecretName: name } } });
    if (world.freeSlot === 0) return undefined;
    const host = world.addHost(
      name,
      spec.version ?? '',
      management.get(world.flavour.configs, name),
      this.seedScripts.get(name),
    );
    if (joins && world.servers) host.via = world.joinAddress;
    void host.boot(joins ? 'join' : 'init');
    return host;
  }

  /** The MachineHealthCheck. */
  private check(machine: Machine, host: Host, node: Node | undefined): DesiredCondition[] {
    const { management, clock, setup } = this.world;
    if (!management.get(MachineHealthChecks, CLUSTER) || hasAnnotation(machine, Annotation.skipRemediation)) return [];
    const asked = hasAnnotation(machine, Annotation.remediateMachine);
    if (isTrue(node, 'Ready') && !asked) return [newCondition('HealthCheckSucceeded', true, 'HealthCheckSucceeded')];
    const failsAt = node
      ? Date.parse(conditionOf(node, 'Ready')?.lastTransitionTime ?? '') - setup.skewMs.workload + UNHEALTHY_AFTER_MS
      : host.createdAtOf + (machine.status?.nodeRef ? 0 : STARTUP_TIMEOUT_MS);
    if (failsAt > clock.now && !asked) {
      this.world.changedIn(failsAt - clock.now);
      return [];
    }
    if (isFalse(machine, 'HealthCheckSucceeded') && isFalse(machine, 'OwnerRemediated')) return [];
    return [
      newCondition('HealthCheckSucceeded', false, 'UnhealthyNode'),
      newCondition('OwnerRemediated', false, 'WaitingForRemediation'),
    ];
  }

  private takeDown(machine: Machine): void {
    const reason = this.goOnDeleting(machine);
    if (!reason) return;
    const desiredConditions = [
      newCondition('Deleting', true, reason),
      newCondition('Ready', false, 'Deleting'),
      newCondition('Available', false, 'Deleting'),
    ];
    const conditions = withConditions(machine, desiredConditions, this.world.clock.now);
    this.world.management.update(Machines, machine.metadata.name, { status: { conditions } });
  }

  /** Returns the step that it has stopped at. */
  private goOnDeleting(machine: Machine): string | undefined {
    const { world } = this;
    const { management, workload, plane } = world;
    const { name, annotations = {} } = machine.metadata;
    const host = world.hosts.get(name);
    const node = host && machine.status?.nodeRef && workload.get(Nodes, machine.status.nodeRef.name);
    const others = world.machines.some((other) => !isDeleting(other));
    if (node && plane && !isDeleting(plane) && others && !world.drained.has(name)) {
      if (Object.keys(annotations).some((key) => key.startsWith(HookPrefix.preDrain))) return 'WaitingForPreDrainHook';
      // Pods end when their kubelet says so, or are given up on once the Node is unreachable.
      const evictable =
        world.takesWrites && !world.stuckDrains.has(name) && (host.heartbeats || !isTrue(node, 'Ready'));
      const isExempt = Annotation.excludeDrain in annotations;
      if (!isExempt && (!evictable || !this.world.isDone(`drain ${name}`, () => world.pace('drain'))))
        return 'DrainingNode';
    }
    world.drained.add(name);
    if (Object.keys(annotations).some((key) => key.startsWith(HookPrefix.preTerminate)))
      return 'WaitingForPreTerminateHook';

    if (host && !host.destroyed && !this.isTimeToDestroy(host)) return 'WaitingForInfrastructureDeletion';
    if (!this.dismantled.has(machine.metadata.uid)) {
      this.dismantled.add(machine.metadata.uid);
      if (host) world.destroy(host);
      management.delete(ModelMachines, { name });
      management.delete(world.flavour.configs, { name });
      // Like upstream's, it deletes no Node while every control plane Machine is being deleted, and none that it has not linked.
      const givesUp = world.setup.leavesNodes && (world.random?.chance(0.6) ?? name.endsWith('1'));
      if (node && others && world.takesWrites && !givesUp) world.hostOf(node.metadata.name)?.deleteNode();
    }
    const lingers = (): number => (world.setup.leavesNodes && world.random?.chance(0.2) ? world.pace('linger') : 0);
    if (!world.isDone(`linger ${name}`, lingers)) return 'DeletingNode';
    management.update(Machines, name, { metadata: { finalizers: [] } });
    return undefined;
  }

  private isTimeToDestroy({ name, stage, member }: Host): boolean {
    const { world } = this;
    if (world.undeletable.has(name)) return false;
    if (!world.setup.spiteful || !stage) return this.world.isDone(`destroy ${name}`, () => world.pace('destroy'));
    return member?.isLearner === false || this.world.isDone(`destroy ${name}`, () => MINUTE / 2);
  }

  private collectGarbage(): void {
    const { management } = this.world;
    // A sweep reads every object, and most passes follow no write.
    if (this.sweptAt === management.revision) return;
    this.sweptAt = management.revision;
    sweepGarbage(management);
  }
}
