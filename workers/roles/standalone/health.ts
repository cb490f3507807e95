import { type Cluster, Clusters } from '../../../src/api/cluster.js';
import type { Node } from '../../../src/api/core.js';
import { type MachineHealthCheck, MachineHealthChecks } from '../../../src/api/health-check.js';
import { type Machine, Machines } from '../../../src/api/machine.js';
import { isFalse } from '../../../src/objects/conditions.js';
import type { Watching } from '../../role.js';
import { changed, follow, onRelevantChange } from './events.js';
import { clusterFields, conditionFields, metadataFields } from './fields.js';
import { workloadListeners } from './workloads.js';

export function watchHealthChecks(watching: Watching): void {
  const checks = watching.informer(MachineHealthChecks);
  const wake = follow(watching, 'health', checks, (check) => [metadataFields(check), check.spec]);
  const wakeAll = (cluster: Cluster): void => wake(cluster, ({ spec }) => spec.clusterName === cluster.metadata.name);
  onRelevantChange(watching.informer(Clusters), clusterFields, wakeAll);
  // A check that changes or goes may have overruled another.
  const wakeRivals = (check: MachineHealthCheck): void =>
    wake(check, ({ spec }) => spec.clusterName === check.spec.clusterName);
  onRelevantChange(checks, ({ spec }) => spec, wakeRivals);

  watching.informer(Machines).onChange((change) => {
    const { object: machine, before } = change;
    // An owner may take back the request for repair on a view that is already out of date.
    const unmarked = isFalse(before, 'OwnerRemediated') && !isFalse(machine, 'OwnerRemediated');
    const concerns = (check: MachineHealthCheck): boolean => unmarked || changed(change, machineFields(check));
    wake(machine, (check) => check.spec.clusterName === machine.spec.clusterName && concerns(check));
  });
  workloadListeners(watching).push({
    connection: wakeAll,
    node: (cluster, change) =>
      wake(cluster, (check) => check.spec.clusterName === cluster.metadata.name && changed(change, nodeFields(check))),
  });
}

function machineFields({ spec: { checks } }: MachineHealthCheck): (machine: Machine) => unknown {
  const types = ['InfrastructureReady', ...(checks?.unhealthyMachineConditions ?? []).map(({ type }) => type)];
  return (machine) => [
    metadataFields(machine),
    machine.spec.providerID,
    machine.status?.nodeRef,
    conditionFields(machine, types),
  ];
}

function nodeFields({ spec: { checks } }: MachineHealthCheck): (node: Node) => unknown {
  const types = (checks?.unhealthyNodeConditions ?? []).map(({ type }) => type);
  return (node) => [node.spec?.providerID, conditionFields(node, types)];
}
