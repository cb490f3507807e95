import { type Cluster, Clusters } from '../../src/api/cluster.js';
import { DaemonSets, Namespaces, type Node, Nodes, Pods } from '../../src/api/core.js';
import { MachineDrainRules } from '../../src/api/drain-rule.js';
import { type Machine, Machines } from '../../src/api/machine.js';
import { Annotation } from '../../src/api/names.js';
import { hasAnnotation, isDeleting } from '../../src/api/objects.js';
import { restoreClaimOf } from '../../src/api/restore.js';
import { PersistentVolumes, VolumeAttachments } from '../../src/api/storage.js';
import type { Kube } from '../../src/clients/kube/kube.js';
import type { GracePeriods } from '../../src/objects/last-known.js';
import { planMachine } from '../../src/standalone/machine/plan.js';
import { type DrainTargets, type MachineView, nodesOf } from '../../src/standalone/machine/view.js';
import { isControlPlaneMachine } from '../../src/standalone/ownership.js';
import { isInitialized } from '../../src/standalone/plan.js';
import type { Ports } from '../ports.js';
import { readCascade } from './cascade.js';
import { beside, lifecycleActivities, type Reader } from './lifecycle.js';
import { machinesOf } from './machines-of.js';

export function machineActivities(ports: Ports, grace: GracePeriods): object {
  const { management } = ports;

  /** Draining is pointless, and may be impossible, when the API server is going too. */
  async function stays(machine: Machine, cluster: Cluster | undefined): Promise<boolean> {
    if (!cluster || isDeleting(cluster)) return false;
    const reference = cluster.spec.controlPlaneRef;
    const kind = reference && (await management.resolve(reference));
    const plane = reference && kind && (await management.get(kind, beside(cluster, reference.name)));
    if (plane && isDeleting(plane)) return false;
    // A restore's data has none of the old control plane's Nodes.
    const restore = plane && restoreClaimOf(plane);
    if (
      restore &&
      !restore.restored &&
      isControlPlaneMachine(machine) &&
      hasAnnotation(machine, Annotation.excludeDrain)
    )
      return false;
    // A hosted control plane has no Machines at all.
    const members = (await machinesOf(management, cluster)).filter(isControlPlaneMachine);
    return members.length === 0 ? plane !== undefined : !members.every(isDeleting);
  }

  async function departureOf(
    machine: Machine,
    cluster: Cluster | undefined,
    reader: Reader,
  ): Promise<MachineView['departure']> {
    if (!isDeleting(machine)) return undefined;
    const [clusterStays, rules] = await Promise.all([
      stays(machine, cluster),
      management.list(MachineDrainRules, { namespace: machine.metadata.namespace }),
    ]);
    return { clusterStays, rules, refusals: reader.memory.refusals ?? [] };
  }

  return lifecycleActivities(ports, {
    role: 'machine',
    resource: Machines,
    grace,
    async readAndPlan(machine, reader) {
      const { spec, status } = machine;
      const [cluster, config, host, cascade] = await Promise.all([
        management.get(Clusters, beside(machine, spec.clusterName)),
        spec.bootstrap.configRef && reader.part(spec.bootstrap.configRef),
        reader.part(spec.infrastructureRef),
        readCascade(management, machine, spec.clusterName),
      ]);
      const departure = await departureOf(machine, cluster, reader);
      const mayHaveNode = status?.nodeRef || (spec.providerID && isInitialized(cluster));
      const workload =
        cluster && !cluster.spec.paused && mayHaveNode && departure?.clusterStays !== false
          ? await reader.workload(cluster, (kube) => readNode(kube, machine))
          : undefined;
      const seen = { machine, cluster, config, host, workload, departure };
      return planMachine({ ...seen, ...cascade, grace, now: ports.now() });
    },
  });
}

async function readNode(kube: Kube, machine: Machine): Promise<{ nodes: Node[]; drainTargets?: DrainTargets }> {
  const name = machine.status?.nodeRef?.name;
  const nodes = nodesOf(machine, await kube.list(Nodes, name ? { fields: { 'metadata.name': name } } : {}));
  const [node] = nodes;
  if (!node || !isDeleting(machine)) return { nodes };
  const [pods, daemonSets, namespaces, attachments] = await Promise.all([
    kube.list(Pods, { fields: { 'spec.nodeName': node.metadata.name } }),
    kube.list(DaemonSets),
    kube.list(Namespaces),
    kube.list(VolumeAttachments),
  ]);
  const attached =
    node.status?.volumesAttached?.length || attachments.some(({ spec }) => spec.nodeName === node.metadata.name);
  const volumes = attached ? await kube.list(PersistentVolumes) : [];
  return { nodes, drainTargets: { pods, daemonSets, namespaces, attachments, volumes } };
}
