import { setTimeout as sleep } from 'node:timers/promises';
import { Clusters } from '../api/cluster.js';
import { survey } from '../observe/read.js';
import { redact } from '../observe/redact.js';
import { WorkloadPool } from '../observe/workload-pool.js';
import { connectManagement, type KubeOptions } from './management.js';
import { print } from './output.js';

export async function snapshotCommand(name: string, options: KubeOptions & { output: 'json' | 'yaml' }): Promise<void> {
  const { kube, namespace } = connectManagement(options);
  const workloads = new WorkloadPool(kube);
  const sources = { management: kube, workloads, now: Date.now, sleep };
  try {
    let found = await survey(sources, { namespace, name });
    const viaCluster = found ? undefined : (await kube.get(Clusters, { namespace, name }))?.spec.controlPlaneRef;
    if (viaCluster) found = await survey(sources, { namespace, name: viaCluster.name });
    if (!found) throw new Error(`namespace ${namespace} has no control plane ${name}, and no such Cluster with one`);
    print(redact(found.snapshot), options.output);
  } finally {
    workloads.close();
    kube.close();
  }
}
