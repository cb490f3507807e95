import { isDeepStrictEqual } from 'node:util';
import { controlPlaneActivities } from '../../activities/control-plane/control-plane.js';
import { Clusters } from '../../src/api/cluster.js';
import type { ControlPlane } from '../../src/api/control-plane.js';
import { Secrets } from '../../src/api/core.js';
import { MachineHealthChecks } from '../../src/api/health-check.js';
import { type Machine, Machines } from '../../src/api/machine.js';
import type { KubeObject } from '../../src/api/meta.js';
import { Label } from '../../src/api/names.js';
import { controllerOf, isDeleting, refersTo } from '../../src/api/objects.js';
import { ClusterRestores, restoreClaimOf } from '../../src/api/restore.js';
import { RolloutPolicies, type RolloutPolicy } from '../../src/api/rollout-policy.js';
import type { Informer } from '../../src/clients/kube/informer.js';
import { DISTROS } from '../../src/control-plane/distros/distros.js';
import type { Group } from '../../src/control-plane/explain/summary.js';
import type { Settings } from '../../src/control-plane/model/model.js';
import { isInScope } from '../../src/control-plane/model/pause.js';
import { SETTLED } from '../../src/control-plane/model/settled.js';
import { hostKindOf } from '../../src/control-plane/read/management.js';
import { Relevant } from '../../src/control-plane/read/watched.js';
import { isHandoverLost } from '../../src/control-plane/status/lost-handover.js';
import { isFalse, isTrue } from '../../src/objects/conditions.js';
import { progressOf, relevantChangeFor } from '../../src/rollout-policy/turn.js';
import { workerFields } from '../../src/rollout-policy/workers.js';
import { pollExpiries } from '../metrics/polled-expiries.js';
import type { Priority, ProviderListener, Role, Watching } from '../role.js';
import { subjectIn } from '../watcher/fleet.js';
import { Lull } from '../watcher/lull.js';
import { ServedPlanes } from '../watcher/served-planes.js';

const CLUSTER_SECRETS = { labels: { [Label.clusterName]: true } } as const;

export function controlPlaneRole(settings: Settings): Role {
  const served = new WeakMap<Watching, ServedPlanes>();
  return {
    activities: (ports) => controlPlaneActivities(ports, settings),
    watch: (watching) => void served.set(watching, watch(watching, settings)),
    indexed: true,
    fleets: (watching) =>
      DISTROS.map((distro) => ({
        groups: watching.informer<Group>(distro.controlPlanes),
        serves: (plane) => isInScope(plane, settings.scope),
        hasLost: (plane): plane is ControlPlane => settings.scope !== 'all' && isHandoverLost(plane as ControlPlane),
        machines: watching.informer(Machines),
        secrets: watching.informer(Secrets, CLUSTER_SECRETS),
        polledExpiries: pollExpiries(watching, distro, {
          planes: watching.informer(distro.controlPlanes),
          clusters: watching.informer(Clusters),
          secrets: watching.informer(Secrets, CLUSTER_SECRETS),
        }),
        databaseSizes: (plane) => served.get(watching)?.get(plane)?.workload?.sizes.all() ?? [],
        policies: policiesIn(watching),
        clusters: watching.informer(Clusters),
        fieldManager: distro.fieldManager,
      })),
  };
}

function policiesIn(watching: Watching): Informer<RolloutPolicy> {
  return watching.informer(RolloutPolicies, { namespace: undefined }, 'optional');
}

function watch(watching: Watching, settings: Settings): ServedPlanes {
  const clusters = watching.informer(Clusters);
  const secrets = watching.informer(Secrets, CLUSTER_SECRETS);
  const machines = watching.informer(Machines);
  const served = new ServedPlanes(watching, settings, { clusters, secrets });

  const holds = new Lull();

  function wakeCluster(object: KubeObject, name: string | undefined, initial?: boolean, priority?: Priority): void {
    for (const entry of served.ofCluster(object, name)) served.onChange(entry, initial, priority);
  }

  function onProviderObject(object: KubeObject, initial?: boolean): void {
    const { labels = {} } = object.metadata;
    if (Label.controlPlane in labels) wakeCluster(object, labels[Label.clusterName], initial, 'debounced');
    for (const entry of served.inNamespaceOf(object))
      if (refersTo(entry.plane.spec.machineTemplate.spec.infrastructureRef, object)) served.onChange(entry, initial);
  }
  const onProviderChange: ProviderListener = (object, { initial }) => onProviderObject(object, initial);

  for (const distro of DISTROS) {
    const planes = watching.informer(distro.controlPlanes);
    planes.onChange(({ object: plane, after, initial = false }) => {
      if (!after || !isInScope(plane, settings.scope)) return served.remove(plane);
      served.put(distro, plane, initial);
      const template = plane.spec.machineTemplate.spec.infrastructureRef;
      for (const kind of [template, hostKindOf(template)]) watching.onProviderChange(kind, onProviderChange);
    });
    planes.onChange(({ object: plane, before, after, initial }) => {
      const entry = served.get(plane);
      const differs = (relevant: (one: ControlPlane) => unknown): boolean =>
        !before || !after || !isDeepStrictEqual(relevant(before), relevant(after));
      if (!entry || !differs(Relevant.controlPlane)) return;
      if (differs(Relevant.apartFromHolds) || !isTrue(plane, SETTLED)) return served.onChange(entry, initial);
      // A settled one has nothing to stop, and every step reads the holds for itself.
      holds.note();
      void holds.next().then(() => served.onChangeInTurn(entry));
    });
    watching.informer(distro.bootstrapConfigs).onRelevantChange(Relevant.declared, onProviderObject);
  }
  // Core has gone on marking Machines while nobody watched. This listener follows the one that fills the backlog.
  watching.shard.onChange(() => {
    for (const machine of machines.all())
      if (isDeleting(machine) || isFalse(machine, 'Ready'))
        watching.backlog.prioritize(controllerOf(machine)?.uid ?? '');
  });

  const onMachine = (priority: Priority) => (machine: Machine, initial?: boolean) => {
    const isServer = machine.metadata.labels?.[Label.controlPlane] !== undefined;
    if (isServer) watching.onProviderChange(machine.spec.infrastructureRef, onProviderChange);
    // A control plane that is being deleted waits for the workers.
    if (isServer || isDeleting(machine)) wakeCluster(machine, machine.spec.clusterName, initial, priority);
  };
  machines.onChange(({ object }) => {
    if (Label.controlPlane in (object.metadata.labels ?? {}))
      for (const { reconciler } of served.ofCluster(object, object.spec.clusterName)) reconciler?.onOwnChange();
  });
  machines.onRelevantChange(Relevant.machine, onMachine('debounced'));
  machines.onRelevantChange(Relevant.machineProgress, onMachine('immediate'));
  clusters.onRelevantChange(Relevant.cluster, (cluster, initial) =>
    wakeCluster(cluster, cluster.metadata.name, initial),
  );
  clusters.onRelevantChange(workerFields, (cluster, initial) => {
    for (const entry of served.ofCluster(cluster, cluster.metadata.name))
      if (progressOf(entry.plane)?.left === 0) served.onChange(entry, initial, 'debounced');
  });
  watching
    .informer(MachineHealthChecks)
    .onRelevantChange(Relevant.declared, (check, initial) => wakeCluster(check, check.spec.clusterName, initial));
  watching.informer(ClusterRestores, {}, 'optional').onChange(({ object, initial }) => {
    for (const entry of served.inNamespaceOf(object))
      if (restoreClaimOf(entry.plane)?.uid === object.metadata.uid) served.onChange(entry, initial, 'immediate');
  });
  policiesIn(watching).onChange(({ object, before, after, initial }) => {
    for (const entry of served.all()) {
      const change = relevantChangeFor(subjectIn(clusters, entry.plane), before ?? (after ? undefined : object), after);
      if (change === 'turn') served.onChange(entry, initial);
      else if (change) served.onChangeInTurn(entry);
    }
  });
  secrets.onChange(({ object, initial }) => {
    const { name, labels } = object.metadata;
    if (/-(c?ca|etcd|proxy|sa|apiserver-etcd-client|kubeconfig)$/.test(name))
      wakeCluster(object, labels?.[Label.clusterName], initial);
  });
  return served;
}
