import { KubeConfig } from '@kubernetes/client-node';
import { Secrets } from '../api/core.js';
import type { EntityRef } from '../api/messages.js';
import { secretName } from '../api/names.js';
import { apiAnswers } from '../kube/api-answers.js';
import { KubeClient } from '../kube/client.js';
import type { Kube } from '../kube/kube.js';
import { secretText } from '../kube/secret-data.js';
import type { Workload, Workloads } from './workload.js';

/** Keeps one set of connections for each workload cluster. */
export class WorkloadPool implements Workloads<KubeClient> {
  private readonly open = new Map<string, { kubeconfig: string; kube: KubeClient }>();

  constructor(private readonly management: Kube) {}

  async connect(cluster: EntityRef): Promise<Workload<KubeClient>> {
    const name = secretName(cluster.name, 'kubeconfig');
    const kubeconfig = secretText(await this.management.get(Secrets, { namespace: cluster.namespace, name }), 'value');
    if (!kubeconfig) throw new Error(`Secret ${name} is missing`);
    let open = this.open.get(cluster.uid);
    if (open?.kubeconfig !== kubeconfig) {
      const config = new KubeConfig();
      config.loadFromString(kubeconfig);
      open = { kubeconfig, kube: new KubeClient(config) };
      this.open.set(cluster.uid, open);
    }
    const missing = (): never => {
      throw new Error('port-forward is not available');
    };
    return { kube: open.kube, etcd: missing, apiServerExpiry: missing };
  }

  answers(endpoint: string): Promise<boolean> {
    return apiAnswers(endpoint);
  }

  close(): void {
    for (const { kube } of this.open.values()) kube.close();
  }
}
