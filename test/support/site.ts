import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { Clusters } from '../../src/api/cluster.js';
import { KubeadmConfigs } from '../../src/api/kubeadm-config.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { Machines } from '../../src/api/machine.js';
import type { KubeObject } from '../../src/api/meta.js';
import type { Resource } from '../../src/api/resource.js';
import { Informer } from '../../src/clients/kube/informer.js';
import { QUORATE_BIN } from '../../src/package-root.js';
import { TestCluster } from './site/cluster.js';
import { MetalMachines, MetalMachineTemplates } from './site/metal.js';
import { startTestStack } from './stack.js';
import { Server } from './workload/server.js';
import { WorkloadCluster } from './workload.js';

export type Site = Awaited<ReturnType<typeof startSite>>;

const JOURNALED: Resource[] = [Clusters, KubeadmControlPlanes, Machines, KubeadmConfigs, MetalMachines];

/** The test stack, a real `quorate run --standalone` process, and a provider whose hosts join light workload clusters. */
export async function startSite({ withWorker = true, apiServerFlags = [] as string[] } = {}) {
  const stack = await startTestStack([MetalMachines, MetalMachineTemplates], apiServerFlags);
  const { management, temporal } = stack;
  const env = { ...stack.env, TEMPORAL_NAMESPACE: 'default' };
  const clusters = new Map<string | undefined, TestCluster>();
  const journal: KubeObject[] = [];
  const watching = new AbortController();
  // A watch that broke may have skipped a write, so the rejection is left to fail the run. Before the first cluster
  // there is no write to skip, and the API server answers 429 while it fills the cache of a new or changed kind.
  const onError = (error) => void (clusters.size > 0 && error.status !== 429 && Promise.reject(error));
  for (const resource of JOURNALED) {
    const options = { signal: watching.signal, onError };
    new Informer(async () => management, resource, options).onChange(({ object }) => {
      journal.push(object);
      if (resource === Machines || resource === MetalMachines) clusters.get(object.metadata.namespace)?.provider.wake();
    });
  }

  const logPath = join(stack.dir, 'worker.log');
  await writeFile(logPath, '');
  const workerLog = () => readFile(logPath, 'utf8');
  const starts = async () => (await workerLog()).split('"msg":"serving"').length;
  let worker: Server | undefined;

  const site = {
    ...stack,
    workerLog,

    /** `through` is a command that ends by executing its arguments. */
    async startWorker(flags = ['--standalone'], through: string[] = []) {
      const before = await starts();
      worker = new Server({
        name: 'The worker',
        command: [...through, process.execPath, QUORATE_BIN, 'run', '--log-level=debug', ...flags],
        env,
        logPath,
        async probe() {
          if ((await starts()) === before) throw new Error('it does not serve yet');
        },
      });
      await worker.start();
    },

    /** With SIGKILL. The watcher is in the same process. */
    killWorker: async () => worker?.stop(),

    /** Runs a command, and resolves whatever its exit code. */
    quorate: (args: string[], input?: string) =>
      execa(process.execPath, [QUORATE_BIN, ...args], { env, input, reject: false }),

    /** A namespace and an endpoint, with no manifests yet. */
    async cluster(name: string, Kind = TestCluster) {
      const cluster = new Kind(management, name, await WorkloadCluster.reserve(), journal);
      clusters.set(name, cluster);
      await cluster.createNamespace();
      return cluster;
    },

    async workflows(query?: string) {
      const found = [];
      for await (const workflow of temporal.workflow.list({ query })) found.push(workflow);
      return found;
    },

    async stop() {
      watching.abort();
      await worker?.stop();
      for (const cluster of clusters.values()) await cluster.stop();
      await stack.stop();
    },
  };
  if (withWorker) await site.startWorker();
  return site;
}
