import { type Cluster, Clusters } from '../../../src/api/cluster.js';
import type { Node } from '../../../src/api/core.js';
import { type MachineHealthCheck, MachineHealthChecks } from '../../../src/api/health-check.js';
import { type Machine, Machines } from '../../../src/api/machine.js';
import { isFalse } from '../../../src/objects/conditions.js';
import type { Watching } from '../../role.js';
import { clusterGist, conditionsGist, follow, isNews, metadataGist, onNews } from './events.js';
import { workloadListeners } from './workloads.js';

export function watchHealthChecks(watching: Watching): void {
  const checks = watching.informer(MachineHealthChecks);
  const wake = follow(watching, 'health', checks, (check) => [metadataGist(check), check.spec]);
  const wakeAll = (cluster: Cluster): void => wake(cluster, ({ spec }) => spec.clusterName === cluster.metadata.name);
  onNews(watching.informer(Clusters), clusterGist, wakeAll);
  // A check that changes or goes may have overruled another.
  onNews(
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
        check.spec.clusterName === machine.spec.clusterName && (unmarked || isNews(change, machineGist(check))),
    );
  });
  workloadListeners(watching).push({
    connection: wakeAll,
    node: (cluster, change) =>
      wake(cluster, (check) => check.spec.clusterName === cluster.metadata.name && isNews(change, nodeGist(check))),
  });
}

function machineGist({ spec: { checks } }: MachineHealthCheck): (machine: Machine) => unknown {
  const types = ['InfrastructureReady', ...(checks?.unhealthyMachineConditions ?? []).map(({ type }) => type)];
  return (machine) => [
    metadataGist(machine),
    machine.spec.providerID,
    machine.status?.nodeRef,
    conditionsGist(machine, (type) => types.includes(type)),
  ];
}

function nodeGist({ spec: { checks } }: MachineHealthCheck): (node: Node) => unknown {
  const types = (checks?.unhealthyNodeConditions ?? []).map(({ type }) => type);
  return (node) => [node.spec?.providerID, conditionsGist(node, (type) => types.includes(type))];
}
