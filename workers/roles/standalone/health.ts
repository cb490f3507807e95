import { type Cluster, Clusters } from '../../../src/api/cluster.js';
import type { Node } from '../../../src/api/core.js';
import { type MachineHealthCheck, MachineHealthChecks } from '../../../src/api/health-check.js';
import { type Machine, Machines } from '../../../src/api/machine.js';
import { isFalse } from '../../../src/objects/conditions.js';
import type { Watching } from '../../role.js';
import { changed, clusterFields, conditionFields, follow, metadataFields, onRelevantChange } from './events.js';
import { workloadListeners } from './workloads.js';

export function watchHealthChecks(watching: Watching): void {
  const checks = watching.informer(MachineHealthChecks);
  const wake = follow(watching, 'health', checks, (check) => [metadataFields(check), check.spec]);
  const wakeAll = (cluster: Cluster): void => wake(cluster, ({ spec }) => spec.clusterName === cluster.metadata.name);
  onRelevantChange(watching.informer(Clusters), clusterFields, wakeAll);
  // A check that changes or goes may have overruled another.
  onRelevantChange(
    checks,
    ({ spec }) => spec,
    (check) => wake(check, ({ spec }) => spec.clusterName === check.spec.clusterName),
  );

  watching.informer(Machines).onChange((change) => {
    const { object: machine, before } = change;
    // An owner may take back the request for repair on a view that is already out of date.
    const unmarked = isFalse(before, 'OwnerRemediated') && !isFalse(machine, 'OwnerRemediated');
    wake(
      machine,
      (check) =>
        check.spec.clusterName === machine.spec.clusterName && (unmarked || changed(change, machineFields(check))),
    );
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
    conditionFields(machine, (type) => types.includes(type)),
  ];
}

function nodeFields({ spec: { checks } }: MachineHealthCheck): (node: Node) => unknown {
  const types = (checks?.unhealthyNodeConditions ?? []).map(({ type }) => type);
  return (node) => [node.spec?.providerID, conditionFields(node, (type) => types.includes(type))];
}
