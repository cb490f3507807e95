// The lists behind `status`. Only the control planes are a must, and a long list is read only if a row needs it.
import { BackupPolicies, type BackupPolicy, type BackupStatus, BackupStatuses } from '../../api/backup.js';
import { causeOf } from '../../api/cause.js';
import { type Cluster, Clusters } from '../../api/cluster.js';
import type { ControlPlane } from '../../api/control-plane.js';
import { type Machine, Machines } from '../../api/machine.js';
import { Label } from '../../api/names.js';
import { clusterNameOf } from '../../api/objects.js';
import { type MachineDeployment, MachineDeployments } from '../../api/pool.js';
import { isA } from '../../api/resource.js';
import { RolloutPolicies, type RolloutPolicy } from '../../api/rollout-policy.js';
import { listIfInstalled } from '../../clients/kube/installed.js';
import { KubeError, type Reader } from '../../clients/kube/kube.js';
import { type Group, needsMachines } from '../../control-plane/explain/summary.js';
import { usesClusterLabels } from '../../rollout-policy/rules.js';
import { everyPlane } from '../fleet.js';

/** More names than these would not fit in a URL. */
const MAX_CLUSTERS_NAMED = 100;
const MAX_LABEL_LENGTH = 63;

export type Warn = (line: string) => void;

/** A list is absent where it could not be read. Clusters are also absent where nothing needs them. */
export interface Fleet {
  planes: ControlPlane[];
  pools?: MachineDeployment[];
  clusters?: Cluster[];
  policies?: RolloutPolicy[];
  /** In every namespace, if this person may see that. */
  backupPolicies?: BackupPolicy[];
  backupStatuses?: BackupStatus[];
}

/** `byCluster` says that Clusters have a part in choosing the rows. */
export async function readFleet(
  kube: Reader,
  namespace: string | undefined,
  byCluster: boolean,
  warn: Warn,
): Promise<Fleet> {
  const warnings = new Set<string>();
  const without = (loss: string) => (error: unknown) => void warnings.add(`quorate: ${loss}: ${causeOf(error)}`);
  // A part of the fleet must not pass for all of it because of a timeout.
  const ifForbidden = (loss: string) => (error: unknown) =>
    error instanceof KubeError && error.status === 403 ? without(loss)(error) : Promise.reject(error);

  const readingPolicies = listIfInstalled(kube, RolloutPolicies).catch(
    without('waves, approvals and the holds of policies are left out'),
  );
  async function readClusters(): Promise<Cluster[] | undefined> {
    if (!byCluster && !(await readingPolicies)?.some(usesClusterLabels)) return undefined;
    return listIfInstalled(kube, Clusters, { namespace }).catch(ifForbidden('the labels of Clusters are not seen'));
  }
  async function readBackups(): Promise<Pick<Fleet, 'backupPolicies' | 'backupStatuses'>> {
    // Where each cluster has its own namespace, the others that are covered are all elsewhere.
    const everywhere = namespace && (await kube.list(BackupPolicies).catch(() => undefined));
    const backupPolicies = everywhere || (await listIfInstalled(kube, BackupPolicies, { namespace }));
    const any = backupPolicies.some(({ metadata }) => (namespace ?? metadata.namespace) === metadata.namespace);
    const backupStatuses = any
      ? await kube.list(BackupStatuses, { namespace }).catch(without('backups are left out'))
      : [];
    return { backupPolicies, backupStatuses };
  }

  const [planes, pools, clusters, policies, backups] = await Promise.all([
    everyPlane(kube, namespace, warn),
    listIfInstalled(kube, MachineDeployments, { namespace }).catch(ifForbidden('worker pools are left out')),
    readClusters(),
    readingPolicies,
    readBackups().catch(without('backups are left out')),
  ]);
  for (const warning of [...warnings].sort()) warn(warning);
  return { planes, pools, clusters, policies, ...backups };
}

/** At least those of the groups whose status does not tell all. */
export async function readMachines(
  kube: Reader,
  namespace: string | undefined,
  groups: Group[],
  warn: Warn,
): Promise<Machine[]> {
  const clusterOf = (group: Group): string =>
    (isA(MachineDeployments, group) ? group.spec.clusterName : clusterNameOf(group)) ?? '';
  const clusters = [...new Set(groups.filter(needsMachines).map(clusterOf))];
  if (clusters.length === 0) return [];
  const canName =
    clusters.length <= MAX_CLUSTERS_NAMED && clusters.every((name) => name && name.length <= MAX_LABEL_LENGTH);
  const labels = canName ? { [Label.clusterName]: clusters } : undefined;
  return kube.list(Machines, { namespace, labels }).catch((error: unknown) => {
    warn(`quorate: unknown replicas and some running versions are left out: ${causeOf(error)}`);
    return [];
  });
}
