import { Clusters } from '../../src/api/cluster.js';
import { Namespaces } from '../../src/api/core.js';
import { isDeleting } from '../../src/api/objects.js';
import { MachineDeployments } from '../../src/api/pool.js';
import type { GracePeriods } from '../../src/objects/last-known.js';
import { planCluster } from '../../src/standalone/cluster/plan.js';
import { isInitialized } from '../../src/standalone/plan.js';
import type { Ports } from '../ports.js';
import { readCascade } from './cascade.js';
import { lifecycleActivities } from './lifecycle.js';
import { machinesOf } from './machines-of.js';

export function clusterActivities(ports: Ports, grace: GracePeriods): object {
  return lifecycleActivities(ports, {
    role: 'cluster',
    resource: Clusters,
    grace,
    async readAndPlan(cluster, reader) {
      const { infrastructureRef, controlPlaneRef, paused } = cluster.spec;
      const [infrastructure, plane, machines, deployments, cascade, connection] = await Promise.all([
        infrastructureRef && reader.part(infrastructureRef),
        controlPlaneRef && reader.part(controlPlaneRef),
        machinesOf(ports.management, cluster),
        ports.management.list(MachineDeployments, { namespace: cluster.metadata.namespace }),
        readCascade(ports.management, cluster, cluster.metadata.name),
        isInitialized(cluster) && !isDeleting(cluster) && !paused
          ? reader.workload(cluster, (kube) => kube.get(Namespaces, { name: 'kube-system' }))
          : undefined,
      ]);
      const pools = deployments.filter(({ spec }) => spec.clusterName === cluster.metadata.name);
      const seen = { cluster, infrastructure, plane, machines, pools, connection };
      return planCluster({ ...seen, ...cascade, grace, now: ports.now() });
    },
  });
}
