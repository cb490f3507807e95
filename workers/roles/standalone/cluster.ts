import { Clusters } from '../../../src/api/cluster.js';
import { type Machine, Machines } from '../../../src/api/machine.js';
import { isDeleting, refersTo } from '../../../src/api/objects.js';
import { MachineDeployments } from '../../../src/api/pool.js';
import { conditionOf } from '../../../src/objects/conditions.js';
import type { ProviderListener, Watching } from '../../role.js';
import { changed, follow, onRelevantChange } from './events.js';
import { conditionFields, metadataFields, providerFields } from './fields.js';
import { workloadListeners } from './workloads.js';

const MIRRORED = ['Ready', 'Available', 'RollingOut', 'ScalingUp', 'ScalingDown'];
const COUNTED = ['Ready', 'Available', 'UpToDate', 'HealthCheckSucceeded', 'OwnerRemediated'];

export function watchClusters(watching: Watching): void {
  const clusters = watching.informer(Clusters);
  const wake = follow(watching, 'cluster', clusters, (cluster) => {
    const gates = (cluster.spec.availabilityGates ?? []).map(({ conditionType }) => conditionType);
    return [metadataFields(cluster), cluster.spec, conditionFields(cluster, gates)];
  });

  const onPart: ProviderListener = (part, change) => {
    if (changed(change, (object) => providerFields(object, MIRRORED)))
      wake(part, ({ spec }) => refersTo(spec.infrastructureRef, part) || refersTo(spec.controlPlaneRef, part));
  };
  clusters.onChange(({ object: { spec } }) => {
    for (const kind of [spec.infrastructureRef, spec.controlPlaneRef])
      if (kind) watching.onProviderChange(kind, onPart);
  });

  const counted = (machine: Machine): unknown => [
    machine.metadata.labels,
    isDeleting(machine),
    COUNTED.map((type) => conditionOf(machine, type)?.status),
  ];
  onRelevantChange(watching.informer(Machines), counted, (machine) =>
    wake(machine, ({ metadata }) => metadata.name === machine.spec.clusterName),
  );
  onRelevantChange(
    watching.informer(MachineDeployments),
    (pool) => [pool.spec.replicas, isDeleting(pool), conditionFields(pool, MIRRORED)],
    (pool) => wake(pool, ({ metadata }) => metadata.name === pool.spec.clusterName),
  );
  workloadListeners(watching).push({
    connection: (cluster) => wake(cluster, ({ metadata }) => metadata.uid === cluster.metadata.uid),
  });
}
