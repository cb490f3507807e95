import { Clusters } from '../../api/cluster.js';
import type { ControlPlane } from '../../api/control-plane.js';
import { Secrets } from '../../api/core.js';
import type { EtcdReport } from '../../api/etcd.js';
import { MachineHealthChecks } from '../../api/health-check.js';
import { type Machine, MachinePools, Machines } from '../../api/machine.js';
import type { KubeObject } from '../../api/meta.js';
import { Annotation, Label, secretName } from '../../api/names.js';
import { annotationOf, clusterNameOf, hasAnnotation, isControlledBy, refersTo } from '../../api/objects.js';
import { isA, type Resource } from '../../api/resource.js';
import { RolloutPolicies } from '../../api/rollout-policy.js';
import type { Failure, Snapshot } from '../../api/snapshot.js';
import { DEFAULT_GRACE, type Reading, type Unknown } from '../../objects/last-known.js';
import { annotatedBy } from '../../objects/managed-fields.js';
import { policiesOf } from '../../rollout-policy/rules.js';
import { distroOf } from '../distros/distros.js';
import type { Observation, Settings } from '../model/model.js';
import { isDeclaredOff } from '../model/restore.js';
import { clusterUidIn, otherClusterIn } from './identity.js';
import { withStopped } from './members.js';
import { mayBeSameHost } from './nodes.js';
import { redact } from './redact.js';
import { replicasOf } from './replicas.js';

export function observe(plain: Snapshot, settings: Settings = { grace: DEFAULT_GRACE, scope: 'all' }): Observation {
  const snapshot = redact(plain);
  const { management, workload } = snapshot;
  const now = Date.parse(snapshot.takenAt);
  const plane = management.find(distroOf) as ControlPlane | undefined;
  const distro = plane && distroOf(plane);
  if (!distro) throw new Error('the snapshot holds no control plane');
  const desired = distro.resolveSpec(plane);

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
    if (desired.externalEtcd && !report) return undefined;
    if (!reading.known) return reading;
    return failed(report ?? { error: 'etcd was not read' }, Annotation.etcdUnreachableSince);
  };
  const reported = etcdOf();
  const { replicas, unmatchedNodes, unmatchedMembers } = replicasOf({
    now,
    distro,
    machines: all(Machines, management).filter((machine) => isOurs(machine) && !isDeclaredOff(machine, distro.hook)),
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
    desired,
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
    policies: policiesOf(all(RolloutPolicies, management), { plane, cluster }),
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
    unmatchedNodes,
    unmatchedMembers,
  };
}

function all<T extends KubeObject>(resource: Resource<T>, objects: KubeObject[]): T[] {
  return objects.filter((object) => isA(resource, object));
}

function byName<T extends KubeObject>(objects: T[]): Map<string, T> {
  return new Map(objects.map((object) => [object.metadata.name, object]));
}
