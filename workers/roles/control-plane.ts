import { controlPlaneActivities } from '../../activities/control-plane/control-plane.js';
import { Clusters } from '../../src/api/cluster.js';
import type { ControlPlane } from '../../src/api/control-plane.js';
import { Secrets } from '../../src/api/core.js';
import { MachineHealthChecks } from '../../src/api/health-check.js';
import { type Machine, Machines } from '../../src/api/machine.js';
import type { KubeObject } from '../../src/api/meta.js';
import { Annotation, Label } from '../../src/api/names.js';
import { clusterNameOf, controllerOf, hasAnnotation, isDeleting, refersTo, refOf } from '../../src/api/objects.js';
import { RolloutPolicies, type RolloutPolicy } from '../../src/api/rollout-policy.js';
import type { Informer } from '../../src/clients/kube/informer.js';
import { DISTROS } from '../../src/control-plane/distros/distros.js';
import { type Group, summaryOf } from '../../src/control-plane/explain/summary.js';
import type { Distro, Settings } from '../../src/control-plane/model/model.js';
import { isInScope } from '../../src/control-plane/model/pause.js';
import { hostKindOf } from '../../src/control-plane/read/management.js';
import { Relevant } from '../../src/control-plane/read/watched.js';
import { isHandoverLost } from '../../src/control-plane/status/lost-handover.js';
import { isFalse } from '../../src/objects/conditions.js';
import { relevantChangeFor } from '../../src/rollout-policy/turn.js';
import { pollExpiries } from '../metrics/polled-expiries.js';
import type { Priority, ProviderListener, Role, Watching } from '../role.js';
import { watchWorkload } from '../watcher/workload.js';

const WORKFLOW = 'controlPlane';
const CLUSTER_SECRETS = { labels: { [Label.clusterName]: true } } as const;

export function controlPlaneRole(settings: Settings): Role {
  return {
    activities: (ports) => controlPlaneActivities(ports, settings),
    watch: (watching) => watch(watching, settings),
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
        policies: policiesIn(watching),
        fieldManager: distro.fieldManager,
      })),
  };
}

function policiesIn(watching: Watching): Informer<RolloutPolicy> {
  return watching.informer(RolloutPolicies, { namespace: undefined }, 'optional');
}

interface Served {
  distro: Distro;
  plane: ControlPlane;
  /** It was there before this process, and waits in the backlog for its first reconcile. */
  queued: boolean;
  /** The Cluster whose workload cluster is being watched, and how to stop that. */
  workload?: { clusterUid?: string; stop: AbortController; firstProbe: Promise<void> };
}

function watch(watching: Watching, { scope }: Settings): void {
  const { backlog } = watching;
  /** By namespace, and then by UID. */
  const served = new Map<string | undefined, Map<string, Served>>();
  const clusters = watching.informer(Clusters);
  const secrets = watching.informer(Secrets, CLUSTER_SECRETS);
  const machines = watching.informer(Machines);

  function inNamespaceOf({ metadata: { namespace } }: KubeObject): Served[] {
    return [...(served.get(namespace)?.values() ?? [])];
  }

  /** What was there from the start is seen in the first reconcile. New events skip the backlog. */
  function wake(entry: Served, initial = false, priority?: Priority): void {
    if (entry.queued && initial) return;
    entry.queued = false;
    backlog.drop(refOf(entry.plane).uid);
    followWorkload(entry);
    watching.wake(WORKFLOW, entry.plane, priority);
  }

  function wakeCluster(object: KubeObject, name: string | undefined, initial?: boolean, priority?: Priority): void {
    for (const entry of inNamespaceOf(object)) if (clusterNameOf(entry.plane) === name) wake(entry, initial, priority);
  }

  function onProviderObject(object: KubeObject, initial?: boolean): void {
    const { labels = {} } = object.metadata;
    if (Label.controlPlane in labels) wakeCluster(object, labels[Label.clusterName], initial, 'debounced');
    for (const entry of inNamespaceOf(object))
      if (refersTo(entry.plane.spec.machineTemplate.spec.infrastructureRef, object)) wake(entry, initial);
  }
  const onProviderChange: ProviderListener = (object, { initial }) => onProviderObject(object, initial);

  /** From the first Machine until deletion. */
  function followWorkload(entry: Served): void {
    const { plane } = entry;
    const running = Boolean(plane.status?.replicas) && !isDeleting(plane) && !entry.queued;
    const cluster = running ? clusters.get({ ...plane.metadata, name: clusterNameOf(plane) ?? '' }) : undefined;
    if (entry.workload?.clusterUid === cluster?.metadata.uid) return;
    entry.workload?.stop.abort();
    entry.workload = undefined;
    if (!cluster) return;
    const stop = new AbortController();
    const until = { ...watching, signal: AbortSignal.any([watching.signal, stop.signal]) };
    const firstProbe = watchWorkload(until, entry.distro, cluster, secrets, () => watching.wake(WORKFLOW, entry.plane));
    entry.workload = { clusterUid: cluster.metadata.uid, stop, firstProbe };
  }

  function enqueue(entry: Served): void {
    const { uid } = refOf(entry.plane);
    const isSilent = (): boolean => hasAnnotation(entry.plane, Annotation.unreachableSince);
    const state = (): string => summaryOf(entry.plane, []).state;
    backlog.add(uid, () => {
      entry.queued = false;
      followWorkload(entry);
      // The first probe of the workload cluster wakes it in any case.
      if (!entry.workload || state() !== 'Settled') wake(entry);
      return isSilent() ? undefined : entry.workload?.firstProbe;
    });
    const { metadata, status } = entry.plane;
    const isBusy = !isSilent() && ['Working', 'Waiting'].includes(state());
    if (isBusy || status?.observedGeneration !== metadata.generation) backlog.prioritize(uid);
  }

  for (const distro of DISTROS) {
    const planes = watching.informer(distro.controlPlanes);
    planes.onChange(({ object: plane, after, initial = false }) => {
      const { namespace, uid } = refOf(plane);
      const neighbours = served.get(namespace) ?? new Map<string, Served>();
      const known = neighbours.get(uid);
      if (after && isInScope(plane, scope)) {
        const entry = Object.assign(known ?? { distro, queued: initial }, { plane });
        served.set(namespace, neighbours.set(uid, entry));
        if (initial) enqueue(entry);
        followWorkload(entry);
        const template = plane.spec.machineTemplate.spec.infrastructureRef;
        for (const kind of [template, hostKindOf(template)]) watching.onProviderChange(kind, onProviderChange);
      } else if (known) {
        known.workload?.stop.abort();
        backlog.drop(uid);
        neighbours.delete(uid);
        if (neighbours.size === 0) served.delete(namespace);
        watching.retire(WORKFLOW, plane);
      }
    });
    planes.onRelevantChange(Relevant.controlPlane, (plane, initial) => {
      const entry = served.get(plane.metadata.namespace)?.get(refOf(plane).uid);
      if (entry) wake(entry, initial);
    });
    watching.informer(distro.bootstrapConfigs).onRelevantChange(Relevant.declared, onProviderObject);
    // Core has gone on marking Machines while Quorate was down.
    void Promise.all([planes.tried, machines.tried]).then(() => {
      for (const machine of machines.all())
        if (isDeleting(machine) || isFalse(machine, 'Ready')) backlog.prioritize(controllerOf(machine)?.uid ?? '');
    });
  }

  const onMachine = (priority: Priority) => (machine: Machine, initial?: boolean) => {
    const isServer = machine.metadata.labels?.[Label.controlPlane] !== undefined;
    if (isServer) watching.onProviderChange(machine.spec.infrastructureRef, onProviderChange);
    // A control plane that is being deleted waits for the workers.
    if (isServer || isDeleting(machine)) wakeCluster(machine, machine.spec.clusterName, initial, priority);
  };
  machines.onRelevantChange(Relevant.machine, onMachine('debounced'));
  machines.onRelevantChange(Relevant.machineProgress, onMachine('immediate'));
  clusters.onRelevantChange(Relevant.cluster, (cluster, initial) =>
    wakeCluster(cluster, cluster.metadata.name, initial),
  );
  watching
    .informer(MachineHealthChecks)
    .onRelevantChange(Relevant.declared, (check, initial) => wakeCluster(check, check.spec.clusterName, initial));
  policiesIn(watching).onChange(({ object, before, after, initial }) => {
    for (const entry of [...served.values()].flatMap((neighbours) => [...neighbours.values()])) {
      const change = relevantChangeFor(entry.plane, before ?? (after ? undefined : object), after);
      const { namespace, uid } = refOf(entry.plane);
      if (change === 'turn') wake(entry, initial);
      else if (change && !entry.queued) backlog.add(uid, () => served.get(namespace)?.has(uid) && wake(entry));
    }
  });
  secrets.onChange(({ object, initial }) => {
    const { name, labels } = object.metadata;
    if (/-(c?ca|etcd|proxy|sa|apiserver-etcd-client|kubeconfig)$/.test(name))
      wakeCluster(object, labels?.[Label.clusterName], initial);
  });
}
