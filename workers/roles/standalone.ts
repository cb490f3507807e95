import { bootstrapActivities } from '../../activities/standalone/bootstrap.js';
import { clusterActivities } from '../../activities/standalone/cluster.js';
import { healthActivities } from '../../activities/standalone/health.js';
import { machineActivities } from '../../activities/standalone/machine.js';
import { poolActivities } from '../../activities/standalone/pool.js';
import type { GracePeriods } from '../../src/objects/last-known.js';
import type { Role } from '../role.js';
import { watchBootstrapConfigs } from './standalone/bootstrap.js';
import { watchClusters } from './standalone/cluster.js';
import { watchHealthChecks } from './standalone/health.js';
import { watchMachines } from './standalone/machine.js';
import { poolFleets, watchPools } from './standalone/pool.js';

/** What Cluster API's core and its kubeadm bootstrap provider do. These roles must never run beside them. */
export function standaloneRoles({ grace, tokenTtlMs }: { grace: GracePeriods; tokenTtlMs: number }): Role[] {
  return [
    { activities: (ports) => clusterActivities(ports, grace), watch: watchClusters },
    { activities: (ports) => machineActivities(ports, grace), watch: watchMachines },
    { activities: (ports) => bootstrapActivities(ports, grace, tokenTtlMs), watch: watchBootstrapConfigs },
    { activities: (ports) => healthActivities(ports, grace), watch: watchHealthChecks },
    { activities: (ports) => poolActivities(ports, grace), watch: watchPools, fleets: poolFleets },
  ];
}
