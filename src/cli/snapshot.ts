import { setTimeout as sleep } from 'node:timers/promises';
import { WorkloadPool } from '../clients/workload/pool.js';
import { shareable } from '../control-plane/observe/export.js';
import { readControlPlane } from '../control-plane/read/read.js';
import { findPlane } from './fleet.js';
import { connectManagement, type KubeOptions } from './management.js';
import { print } from './output.js';

export async function snapshotCommand(name: string, options: KubeOptions & { output: 'json' | 'yaml' }): Promise<void> {
  const { kube, namespace } = connectManagement(options);
  const workloads = new WorkloadPool(kube);
  const sources = { management: kube, workloads, now: Date.now, sleep };
  try {
    const { metadata } = await findPlane(kube, namespace, name);
    const found = await readControlPlane(sources, metadata, (plane) => plane.metadata.uid === metadata.uid);
    if (!found) throw new Error(`control plane ${name} no longer exists`);
    print(shareable(found.snapshot), options.output);
  } finally {
    workloads.close();
    kube.close();
  }
}
