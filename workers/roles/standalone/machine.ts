import { type Cluster, Clusters } from '../../../src/api/cluster.js';
import type { Node } from '../../../src/api/core.js';
import { type Machine, Machines } from '../../../src/api/machine.js';
import { isDeleting, refersTo } from '../../../src/api/objects.js';
import { nodesOf } from '../../../src/standalone/machine/view.js';
import type { ProviderListener, Watching } from '../../role.js';
import { changed, follow, onRelevantChange } from './events.js';
import { clusterFields, conditionFields, metadataFields, providerFields } from './fields.js';
import { workloadListeners } from './workloads.js';

export function watchMachines(watching: Watching): void {
  const machines = watching.informer(Machines);
  const wake = follow(watching, 'machine', machines, machineFields);

  const onPart: ProviderListener = (part, change) => {
    if (changed(change, (object) => providerFields(object, ['Ready'])))
      wake(part, ({ spec }) => refersTo(spec.infrastructureRef, part) || refersTo(spec.bootstrap.configRef, part));
  };
  machines.onChange(({ object: { spec } }) => {
    for (const kind of [spec.infrastructureRef, spec.bootstrap.configRef])
      if (kind) watching.onProviderChange(kind, onPart);
  });
  // Whether a Machine is drained depends on which others stay.
  onRelevantChange(machines, isDeleting, (other) =>
    wake(other, (machine) => isDeleting(machine) && machine.spec.clusterName === other.spec.clusterName),
  );

  const wakeAll = (cluster: Cluster): void => wake(cluster, ({ spec }) => spec.clusterName === cluster.metadata.name);
  onRelevantChange(watching.informer(Clusters), clusterFields, wakeAll);
  workloadListeners(watching).push({
    connection: wakeAll,
    node(cluster, change) {
      if (!changed(change, nodeFields)) return;
      const versions = [change.object, change.before ?? change.object];
      // The provider ID may have been recorded too lately for this cache to have it.
      const mayOwn = (machine: Machine): boolean =>
        machine.spec.providerID ? nodesOf(machine, versions).length > 0 : !change.before?.spec?.providerID;
      wake(cluster, (machine) => machine.spec.clusterName === cluster.metadata.name && mayOwn(machine));
    },
  });
}

/** Leaves out what the role writes itself. */
function machineFields(machine: Machine): unknown {
  const { providerID: _, bootstrap, ...spec } = machine.spec;
  const gates = ['HealthCheckSucceeded', ...(spec.readinessGates ?? []).map(({ conditionType }) => conditionType)];
  return [
    metadataFields(machine),
    spec,
    bootstrap.configRef ?? bootstrap.dataSecretName,
    conditionFields(machine, gates),
  ];
}

function nodeFields(node: Node): unknown {
  return [metadataFields(node), node.spec, node.status?.nodeInfo, node.status?.volumesAttached, conditionFields(node)];
}
