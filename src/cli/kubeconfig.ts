import { Clusters } from '../api/cluster.js';
import { Secrets } from '../api/core.js';
import { secretName } from '../api/names.js';
import { secretText } from '../clients/kube/secret-data.js';
import { selfContainedDocument } from '../clients/kube/self-contained.js';
import { type KubeOptions, withManagement } from './management.js';
import { print } from './output.js';

export async function kubeconfigCommand(cluster: string, options: KubeOptions): Promise<void> {
  await withManagement(options, async ({ kube, namespace }) => {
    const name = secretName(cluster, 'kubeconfig');
    const kubeconfig = secretText(await kube.get(Secrets, { namespace, name }), 'value');
    if (kubeconfig) return print(selfContainedDocument(kubeconfig, `Secret ${name}`), 'yaml');
    throw new Error(
      (await kube.get(Clusters, { namespace, name: cluster }))
        ? `Secret ${name} does not exist yet. The control plane's Waiting and Blocked conditions say why.`
        : `namespace ${namespace} has no Cluster ${cluster}`,
    );
  });
}
