import {
  BackupPolicies,
  type BackupPolicy,
  type BackupStatus,
  BackupStatuses,
  backupPolicyOf,
} from '../../api/backup.js';
import { causeOf } from '../../api/cause.js';
import type { ControlPlane } from '../../api/control-plane.js';
import { clusterNameOf } from '../../api/objects.js';
import { getIfInstalled, listIfInstalled } from '../../clients/kube/installed.js';
import type { Reader } from '../../clients/kube/kube.js';

export interface Backups {
  policy?: BackupPolicy;
  status?: BackupStatus;
  error?: string;
}

/** Never fails, since no repair waits for a backup. Without the CRD there is no policy. */
export async function readBackups(kube: Reader, plane: ControlPlane): Promise<Backups> {
  const [{ namespace }, name] = [plane.metadata, clusterNameOf(plane)];
  try {
    const policy = backupPolicyOf(await listIfInstalled(kube, BackupPolicies, { namespace }), plane);
    // A backup may still be running when its policy has gone.
    return { policy, status: name ? await getIfInstalled(kube, BackupStatuses, { namespace, name }) : undefined };
  } catch (error) {
    return { error: causeOf(error) };
  }
}
