import {
  BackupPolicies,
  type BackupPolicy,
  type BackupStatus,
  BackupStatuses,
  backupPolicyOf,
} from '../../src/api/backup.js';
import { Clusters } from '../../src/api/cluster.js';
import type { ControlPlane } from '../../src/api/control-plane.js';
import { Label } from '../../src/api/names.js';
import { asOwner, clusterNameOf, isDeleting, isOwnedBy, refersTo } from '../../src/api/objects.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import { destinationOf, digestOf } from '../../src/backup/repository.js';
import type { Subject } from '../../src/backup/schedule.js';
import { listIfInstalled } from '../../src/clients/kube/installed.js';
import { ignoring, type Kube } from '../../src/clients/kube/kube.js';
import { ofEachKind } from '../../src/control-plane/read/kinds.js';

interface Found {
  plane: ControlPlane;
  cluster: string;
  /** A control plane that was replaced may still carry its Cluster's name. */
  isCurrent: boolean;
  policy?: BackupPolicy;
  status?: BackupStatus;
}

/** Undefined when the control plane is gone or going, or names no Cluster yet. */
async function find(kube: Kube, { namespace, name, uid }: EntityRef): Promise<Found | undefined> {
  const planes = await ofEachKind(({ controlPlanes }) => kube.get(controlPlanes, { namespace, name }));
  const plane = planes.find(({ metadata }) => metadata.uid === uid);
  const cluster = plane && clusterNameOf(plane);
  if (!plane || !cluster || isDeleting(plane)) return undefined;
  const [policies, status, owner] = await Promise.all([
    listIfInstalled(kube, BackupPolicies, { namespace }),
    kube.get(BackupStatuses, { namespace, name: cluster }),
    kube.get(Clusters, { namespace, name: cluster }),
  ]);
  const isCurrent = refersTo(owner?.spec.controlPlaneRef, plane);
  return { plane, cluster, isCurrent, policy: backupPolicyOf(policies, plane), status };
}

async function subjectOf(kube: Kube, found: Omit<Subject, 'destination'>): Promise<Subject> {
  // A backup then fails, and gives the cause.
  const read = await destinationOf(kube, found.policy).catch(() => undefined);
  return { ...found, destination: read && digestOf(read, found.status.metadata.name) };
}

export async function readSubject(kube: Kube, ref: EntityRef): Promise<Subject | undefined> {
  const { plane, policy, status, isCurrent } = (await find(kube, ref)) ?? {};
  if (!plane || !policy || !status || !isCurrent || !isOwnedBy(status, plane)) return undefined;
  return subjectOf(kube, { plane, policy, status });
}

/** The same, with a BackupStatus for as long as a policy selects the control plane. */
export async function ensureSubject(kube: Kube, ref: EntityRef): Promise<Subject | 'noCluster' | undefined> {
  const found = await find(kube, ref);
  if (!found) return undefined;
  const { plane, cluster, policy, status, isCurrent } = found;
  if (policy && !isCurrent) return 'noCluster';
  if (policy && status && isOwnedBy(status, plane)) return subjectOf(kube, { plane, policy, status });
  if (status && (policy || isOwnedBy(status, plane))) await kube.delete(BackupStatuses, status.metadata);
  if (!policy) return undefined;
  const { apiVersion, kind } = BackupStatuses;
  const metadata = {
    namespace: ref.namespace,
    name: cluster,
    labels: { [Label.clusterName]: cluster },
    ownerReferences: [asOwner(plane)],
  };
  const made = await kube.create(BackupStatuses, { apiVersion, kind, metadata }).catch(ignoring('AlreadyExists'));
  if (!made) throw new Error(`BackupStatus ${cluster} has been made meanwhile`);
  return subjectOf(kube, { plane, policy, status: made });
}
