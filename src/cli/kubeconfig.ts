import { Clusters } from '../api/cluster.js';
import { Secrets } from '../api/core.js';
import { secretName } from '../api/names.js';
import { clusterNameOf } from '../api/objects.js';
import { MachineDeployments } from '../api/pool.js';
import { isA } from '../api/resource.js';
import type { Kube } from '../clients/kube/kube.js';
import { secretText } from '../clients/kube/secret-data.js';
import { selfContainedDocument } from '../clients/kube/self-contained.js';
import { NoControlPlane } from './fleet.js';
import { type KubeOptions, withManagement } from './management.js';
import { objectName } from './names.js';
import { print } from './output.js';
import { findGroup } from './target.js';

export async function kubeconfigCommand(given: string, options: KubeOptions): Promise<void> {
  await withManagement(options, async ({ kube, namespace }) => {
    // A Cluster's name goes first, and needs no right but to get its Secret.
    const own = objectName(given) === given ? await kubeconfigOf(kube, namespace, given) : undefined;
    const cluster = own ? given : await clusterNamedBy(kube, namespace, given);
    const kubeconfig = own ?? (await kubeconfigOf(kube, namespace, cluster));
    if (!kubeconfig) throw new Error(`namespace ${namespace} has no Cluster ${cluster}`);
    print(kubeconfig, 'yaml');
  });
}

/** Undefined where there is no such Cluster. */
async function kubeconfigOf(kube: Kube, namespace: string, cluster: string): Promise<unknown> {
  const name = secretName(cluster, 'kubeconfig');
  const kubeconfig = secretText(await kube.get(Secrets, { namespace, name }), 'value');
  if (kubeconfig) return selfContainedDocument(kubeconfig, `Secret ${name}`);
  if (!(await kube.get(Clusters, { namespace, name: cluster }))) return undefined;
  throw new Error(`Secret ${name} does not exist yet. The control plane's Waiting and Blocked conditions say why.`);
}

async function clusterNamedBy(kube: Kube, namespace: string, given: string): Promise<string> {
  const group = await findGroup(kube, namespace, given).catch((error: unknown) => {
    throw error instanceof NoControlPlane ? new Error(`namespace ${namespace} has no Cluster ${given}`) : error;
  });
  const cluster = isA(MachineDeployments, group) ? group.spec.clusterName : clusterNameOf(group);
  if (!cluster) throw new Error(`control plane ${given} belongs to no Cluster yet`);
  return cluster;
}
