import { BackupPolicies, type BackupPolicy, backupPolicyOf } from '../../api/backup.js';
import type { ControlPlane } from '../../api/control-plane.js';
import { clusterNameOf } from '../../api/objects.js';
import { listed } from '../../api/text.js';
import { listIfInstalled } from '../../clients/kube/installed.js';
import type { Kube } from '../../clients/kube/kube.js';
import { findPlane, findPlaneOf, findPool, NoControlPlane } from '../fleet.js';
import { InputError } from '../input-error.js';
import { isPolicyName, isPoolName } from '../names.js';

export const CLUSTER_NAME = /^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/;

export function noPolicy({ metadata }: ControlPlane): Error {
  return new Error(`no BackupPolicy in namespace ${metadata.namespace} selects ${metadata.name}. See docs/backups.md.`);
}

/** Whose store to read, and under which name. The control plane need not exist, as in a new management cluster. */
export async function findStore(
  kube: Kube,
  namespace: string,
  given: string | undefined,
  policyName: string | undefined,
): Promise<{ policy: BackupPolicy; cluster: string | undefined }> {
  const pool = given !== undefined && isPoolName(given) ? await findPool(kube, namespace, given) : undefined;
  const name = pool?.spec.clusterName ?? given;
  if (name !== undefined && !isPolicyName(name) && !CLUSTER_NAME.test(name))
    throw new InputError(`${JSON.stringify(name)} is no cluster's name`);
  const policies = await listIfInstalled(kube, BackupPolicies, { namespace });
  const finding = pool ? findPlaneOf(kube, pool) : name === undefined ? undefined : findPlane(kube, namespace, name);
  const plane = await finding?.catch((error: unknown) => {
    if (!(error instanceof NoControlPlane)) throw error;
    return undefined;
  });
  const cluster = (plane && clusterNameOf(plane)) ?? name;
  if (policyName !== undefined) {
    const policy = policies.find(({ metadata }) => metadata.name === policyName);
    if (!policy) throw new Error(`namespace ${namespace} has no BackupPolicy ${policyName}`);
    return { policy, cluster };
  }
  const own = plane && backupPolicyOf(policies, plane);
  const policy = own ?? policies[0];
  if (!policy) throw new Error(`namespace ${namespace} has no BackupPolicy, which would name the store and the key`);
  if (!own && new Set(policies.map(({ spec }) => JSON.stringify([spec.store, spec.keySecretName]))).size > 1)
    throw new InputError(`choose one of ${listed(policies.map(({ metadata }) => metadata.name))} with --policy`);
  return { policy, cluster };
}
