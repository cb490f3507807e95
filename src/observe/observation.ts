import { type Cluster, Clusters } from '../api/cluster.js';
import type { ControlPlane } from '../api/control-plane.js';
import { type Node, type Pod, type Secret, Secrets } from '../api/core.js';
import type { EtcdReport, Member } from '../api/etcd.js';
import { type MachineHealthCheck, MachineHealthChecks } from '../api/health-check.js';
import { type Machine, MachinePools, Machines } from '../api/machine.js';
import type { KubeObject } from '../api/meta.js';
import { Annotation, Label, type SecretPurpose, secretName } from '../api/names.js';
import { annotationOf, clusterNameOf, hasAnnotation, isControlledBy, refersTo } from '../api/objects.js';
import { isA, type Resource } from '../api/resource.js';
import { RolloutPolicies, type RolloutPolicy } from '../api/rollout-policy.js';
import type { Failure, Snapshot } from '../api/snapshot.js';
import type { Blueprint, Distro } from '../distros/distro.js';
import { distroOf } from '../distros/distros.js';
import { policiesOf } from '../pacing/rules.js';
import { annotatedBy } from '../plan/field-ownership.js';
import { DEFAULT_GRACE, type GracePeriods, type Reading, type Unknown } from '../plan/last-known.js';
import { clusterUidIn, otherClusterIn } from './identity.js';
import { withStopped } from './members.js';
import { mayBeSameHost } from './nodes.js';
import { redact } from './redact.js';
import { replicasOf } from './replicas.js';

export interface Settings {
  grace: GracePeriods;
  /** Beside upstream's controller, Quorate acts only on what was handed over. */
  scope: 'handedOver' | 'all';
  /** Quorate renders the boot data too. Where this is not given, the control plane's annotation says. */
  standalone?: boolean;
}

/** A Machine with all that belongs to it. `node`, `pods` and `member` mean nothing while their source is unknown. */
export interface Replica {
  name: string;
  machine: Machine;
  createdAt: number;
  deleting: boolean;
  config?: KubeObject;
  host?: KubeObject;
  /** It has been released and its host destroyed, and only the object is left. */
  gone: boolean;
  node?: Node;
  /** The name of the Node that core has linked it to, unless that may be an earlier Machine's. */
  nodeRef?: string;
  /** The Node that an earlier Machine has left on its host. It says nothing about this one. */
  oldNode?: Node;
  /** Core does not know of its Node: that has no provider ID or another one, or an earlier Machine's Node was linked. */
  unlinked: boolean;
  /** Its Node is older than the Machine, which has been restored or has taken that Node over. */
  olderNode: boolean;
  /** It is on record that its member has voted. */
  joined: boolean;
  /** Its API server and its member are about to stop, and count as having done so. */
  stopping: boolean;
  /** Static pods by component. */
  pods: Record<string, Pod | undefined>;
  member?: Member;
}

/** A snapshot, sorted for the planner. It holds no secret. */
export interface Observation extends Settings {
  now: number;
  distro: Distro;
  blueprint: Blueprint;
  plane: ControlPlane;
  /** The latest time at which the control plane can have been paused, where the API server has a record of that. */
  pausedSince?: number;
  /** The Cluster that owns the control plane. */
  cluster?: Cluster;
  template?: KubeObject;
  /** The Machines that the control plane controls, oldest first. */
  replicas: Replica[];
  /** The Cluster's control plane Machines that it does not control. */
  unowned: Machine[];
  /** MachinePools, and of worker Machines the oldest version in each pool and any that a server has to wait for. */
  workers: KubeObject[];
  healthChecks: MachineHealthCheck[];
  /** Those that select the control plane. */
  policies: RolloutPolicy[];
  /** Why it is not known whether any does. */
  policiesUnread?: string;
  management: KubeObject[];
  secret(purpose: SecretPurpose): Secret | undefined;
  unread: { kind: string; error: string }[];
  workload: Reading<KubeObject[]>;
  /** The UID of its kube-system, as just read. The first cluster to answer counts only if a Machine's Node is in it. */
  clusterUid?: string;
  /** The UID of the kube-system that answered, where that is not this cluster's. */
  otherCluster?: string;
  /** Something answers as a Kubernetes API at the endpoint. */
  answers: boolean;
  /** Undefined with external etcd. */
  etcd?: Reading<EtcdReport>;
  /** Since when some member could not be asked. */
  etcdUnreadSince: number;
  /** Control plane Nodes that belong to no Machine. */
  strayNodes: Node[];
  /** Members that belong to no Machine, each with the stray Node that it runs on. */
  strayMembers: { member: Member; node?: Node }[];
}

export function observe(plain: Snapshot, settings: Settings = { grace: DEFAULT_GRACE, scope: 'all' }): Observation {
  const snapshot = redact(plain);
  const { management, workload } = snapshot;
  const now = Date.parse(snapshot.takenAt);
  const plane = management.find(distroOf) as ControlPlane | undefined;
  const distro = plane && distroOf(plane);
  if (!distro) throw new Error('the snapshot holds no control plane');
  const blueprint = distro.blueprint(plane);

  const owner = plane.metadata.ownerReferences?.find(({ kind }) => kind === Clusters.kind);
  const cluster = all(Clusters, management).find(({ metadata }) => metadata.name === owner?.name);
  const clusterName = clusterNameOf(plane);
  const machines = all(Machines, management).filter(({ spec }) => spec.clusterName === clusterName);
  const isOurs = (machine: Machine): boolean => isControlledBy(machine, plane);
  const isServer = (machine: Machine): boolean => machine.metadata.labels?.[Label.controlPlane] !== undefined;

  const answered = workload && 'objects' in workload ? workload : undefined;
  const otherCluster = answered && otherClusterIn(plane, answered.objects, machines.filter(isOurs));
  const objects = otherCluster ? undefined : answered?.objects;

  // A time from a clock that was ahead would keep the last known status standing until then.
  const since = (annotation: string, stated?: string): number =>
    Math.min(now, Date.parse(stated ?? annotationOf(plane, annotation) ?? '') || now);
  const failed = ({ error, unreachableSince }: Failure, annotation: string): Unknown => ({
    known: false,
    cause: error,
    since: since(annotation, unreachableSince),
  });
  const down =
    workload && 'error' in workload
      ? workload
      : { error: otherCluster ? 'another cluster answers at its endpoint' : 'no Machine is up yet' };
  const reading: Reading<KubeObject[]> = objects
    ? { known: true, value: objects }
    : failed(down, Annotation.unreachableSince);

  // What the cluster runs outranks the spec: taking stacked etcd for external would skip every quorum rule.
  const report = objects && answered?.etcd;
  const etcdOf = (): Reading<EtcdReport> | undefined => {
    if (report && 'members' in report) return { known: true, value: report };
    if (blueprint.externalEtcd && !report) return undefined;
    if (!reading.known) return reading;
    return failed(report ?? { error: 'etcd was not read' }, Annotation.etcdUnreachableSince);
  };
  const reported = etcdOf();
  const { replicas, strayNodes, strayMembers } = replicasOf({
    now,
    distro,
    machines: all(Machines, management).filter(isOurs),
    management,
    workload: objects,
    members: !reported ? 'external' : reported.known ? reported.value.members : 'unknown',
  });
  const etcd =
    reported?.known && replicas.some(({ stopping }) => stopping)
      ? { ...reported, value: withStopped(reported.value, replicas) }
      : reported;
  const secrets = byName(all(Secrets, management));

  return {
    grace: settings.grace,
    scope: settings.scope,
    standalone: settings.standalone ?? hasAnnotation(plane, Annotation.standalone),
    now,
    distro,
    blueprint,
    plane,
    pausedSince: annotatedBy(plain.management.find(distroOf) ?? plane, Annotation.paused),
    cluster,
    template: management.find((object) => refersTo(plane.spec.machineTemplate.spec.infrastructureRef, object)),
    replicas,
    unowned: machines.filter((machine) => isServer(machine) && !isOurs(machine)),
    workers: [
      ...machines.filter((machine) => !isServer(machine) && !isOurs(machine)),
      ...all(MachinePools, management),
    ],
    healthChecks: all(MachineHealthChecks, management).filter(({ spec }) => spec.clusterName === clusterName),
    policies: policiesOf(all(RolloutPolicies, management), plane),
    policiesUnread: snapshot.unread?.find(({ kind }) => kind === RolloutPolicies.kind)?.error,
    management,
    secret: (purpose) => secrets.get(secretName(clusterName ?? '', purpose)),
    unread: snapshot.unread ?? [],
    workload: reading,
    clusterUid:
      objects && replicas.some(({ machine, node }) => node && mayBeSameHost(machine, node))
        ? clusterUidIn(objects)
        : undefined,
    otherCluster,
    answers: answered !== undefined || Boolean(workload && 'answers' in workload && workload.answers),
    etcd,
    etcdUnreadSince: since(Annotation.etcdUnreachableSince),
    strayNodes,
    strayMembers,
  };
}

function all<T extends KubeObject>(resource: Resource<T>, objects: KubeObject[]): T[] {
  return objects.filter((object) => isA(resource, object));
}

function byName<T extends KubeObject>(objects: T[]): Map<string, T> {
  return new Map(objects.map((object) => [object.metadata.name, object]));
}
