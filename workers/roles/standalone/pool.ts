import { type Cluster, Clusters } from '../../../src/api/cluster.js';
import { type Machine, Machines } from '../../../src/api/machine.js';
import { Annotation } from '../../../src/api/names.js';
import { controllerOf, refersTo, refOf } from '../../../src/api/objects.js';
import { type MachineDeployment, MachineDeployments, MachineSets, type PoolTemplate } from '../../../src/api/pool.js';
import type { ProviderObject } from '../../../src/api/provider.js';
import type { Change } from '../../../src/clients/kube/informer.js';
import type { Group } from '../../../src/control-plane/explain/summary.js';
import { conditionOf } from '../../../src/objects/conditions.js';
import { setsOf } from '../../../src/standalone/pool/sets.js';
import { membersOf } from '../../../src/standalone/pool/state.js';
import type { ProviderListener, Watching } from '../../role.js';
import type { Fleet } from '../../watcher/fleet.js';
import { changed, follow, onRelevantChange } from './events.js';
import { clusterFields, conditionFields, metadataFields } from './fields.js';
import { workloadListeners } from './workloads.js';

// The pool writes `UpToDate` itself, here and as a count on its sets. But an attempt that was given up may write it late,
// from a spec that has changed since, and no precondition on a Machine or a set covers that.
const WATCHED_CONDITIONS = [
  'Ready',
  'Available',
  'UpToDate',
  'NodeReady',
  'BootstrapConfigReady',
  'HealthCheckSucceeded',
  'OwnerRemediated',
];

export function watchPools(watching: Watching): void {
  const pools = watching.informer(MachineDeployments);
  const sets = watching.informer(MachineSets);
  const clusters = watching.informer(Clusters);
  const wake = follow(watching, 'pool', pools, poolFields);
  const wakeAll = (cluster: Cluster): void => wake(cluster, ({ spec }) => spec.clusterName === cluster.metadata.name);
  onRelevantChange(clusters, clusterFields, wakeAll);

  // An object that leaves a pool concerns it as much as one that joins.
  const versionsOf = <T>({ object, before }: Change<T>): T[] => [object, before ?? object];
  sets.onChange((change) => {
    const { after } = change;
    if (after && !controllerOf(after) && changed(change, controllerOf))
      watching.log.warn(refOf(after), 'a MachineSet is not acted on until a MachineDeployment owns it');
    if (changed(change, (set) => [metadataFields(set), set.spec, set.status?.upToDateReplicas]))
      wake(change.object, (pool) => setsOf(pool, versionsOf(change)).length > 0);
  });
  watching.informer(Machines).onChange((change) => {
    if (!changed(change, machineFields)) return;
    const near = sets.all(change.object.metadata.namespace);
    wake(change.object, (pool) => membersOf(pool, setsOf(pool, near), versionsOf(change)).length > 0);
  });

  const onTemplate: ProviderListener = (template, change) => {
    if (!changed(change, metadataFields)) return;
    const uses = ({ spec }: PoolTemplate): boolean =>
      refersTo(spec.infrastructureRef, template) || refersTo(spec.bootstrap.configRef, template);
    wake(template, (pool) =>
      [pool, ...setsOf(pool, sets.all(pool.metadata.namespace))].some(({ spec }) => uses(spec.template)),
    );
  };
  pools.onChange(({ object }) => {
    const { infrastructureRef, bootstrap } = object.spec.template.spec;
    for (const kind of [infrastructureRef, bootstrap.configRef]) if (kind) watching.onProviderChange(kind, onTemplate);
  });

  const onPlane: ProviderListener = (plane, change) => {
    if (!changed(change, ({ spec, status }: ProviderObject) => [spec?.version, status?.version, status?.versions]))
      return;
    for (const cluster of clusters.all(plane.metadata.namespace))
      if (refersTo(cluster.spec.controlPlaneRef, plane)) wakeAll(cluster);
  };
  clusters.onChange(({ object: { spec } }) => {
    if (spec.controlPlaneRef) watching.onProviderChange(spec.controlPlaneRef, onPlane);
  });

  workloadListeners(watching).push({
    connection: wakeAll,
    node(cluster, change) {
      // A Node may be unready for too short a time for its Machine to tell.
      if (changed(change, (node) => conditionOf(node, 'Ready')?.status)) wakeAll(cluster);
    },
  });
}

export function poolFleets({ informer }: Watching): Fleet[] {
  return [{ groups: informer<Group>(MachineDeployments), serves: () => true, machines: informer(Machines) }];
}

/** Leaves out the claim, which the pool writes itself. */
function poolFields({ metadata, spec }: MachineDeployment): unknown {
  const { labels, ownerReferences, deletionTimestamp, finalizers } = metadata;
  const { [Annotation.intent]: _, [Annotation.audit]: __, ...annotations } = metadata.annotations ?? {};
  return [labels, annotations, ownerReferences, deletionTimestamp, finalizers, spec];
}

function machineFields(machine: Machine): unknown {
  const { nodeRef, nodeInfo } = machine.status ?? {};
  const conditions = conditionFields(machine, WATCHED_CONDITIONS);
  return [metadataFields(machine), machine.spec, nodeRef, nodeInfo?.kubeletVersion, conditions];
}
