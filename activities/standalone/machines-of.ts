import type { Cluster } from '../../src/api/cluster.js';
import { type Machine, Machines } from '../../src/api/machine.js';
import { Label } from '../../src/api/names.js';
import { isDeleting } from '../../src/api/objects.js';
import type { Kube } from '../../src/clients/kube/kube.js';
import { clusterNameFault } from '../../src/objects/naming.js';

export async function machinesOf(management: Kube, cluster: Cluster): Promise<Machine[]> {
  const { namespace, name } = cluster.metadata;
  // A new Machine gets its label a moment late, which matters only to a deletion that must miss none.
  const labels = isDeleting(cluster) || clusterNameFault(name) ? undefined : { [Label.clusterName]: name };
  return (await management.list(Machines, { namespace, labels })).filter(({ spec }) => spec.clusterName === name);
}
