import { Clusters } from '../../src/api/cluster.js';
import { Nodes } from '../../src/api/core.js';
import { MachineHealthChecks } from '../../src/api/health-check.js';
import { isDeleting } from '../../src/api/objects.js';
import type { GracePeriods } from '../../src/objects/last-known.js';
import { planHealth } from '../../src/standalone/health/plan.js';
import { isInitialized } from '../../src/standalone/plan.js';
import type { Ports } from '../ports.js';
import { beside, lifecycleActivities } from './lifecycle.js';
import { machinesOf } from './machines-of.js';

export function healthActivities(ports: Ports, grace: GracePeriods): object {
  const { management } = ports;
  return lifecycleActivities(ports, {
    role: 'health',
    resource: MachineHealthChecks,
    grace,
    async readAndPlan(check, reader) {
      const [cluster, checks] = await Promise.all([
        management.get(Clusters, beside(check, check.spec.clusterName)),
        management.list(MachineHealthChecks, { namespace: check.metadata.namespace }),
      ]);
      // Machines are read before Nodes, or a Node that has just joined would look deleted.
      const watched = cluster && !isDeleting(cluster) && !cluster.spec.paused;
      const machines = watched ? await machinesOf(management, cluster) : [];
      const nodes =
        watched && isInitialized(cluster)
          ? await reader.workload(cluster, (kube) => kube.list(Nodes))
          : { known: true as const, value: [] };
      const others = checks.filter(({ metadata }) => metadata.uid !== check.metadata.uid);
      return planHealth({ check, others, cluster, machines, nodes, grace, now: ports.now() });
    },
  });
}
