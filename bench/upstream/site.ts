import { availableParallelism } from 'node:os';
import type { ApiServer } from '../../src/local/stack/api-server.js';
import { type Running, startTogether } from '../../src/local/stack/server.js';
import { startStack } from '../../src/local/stack/stack.js';
import { childNamed } from '../meter.js';
import { startBenchTemporal, temporalPids } from '../temporal.js';
import { install, KUBEADM_PROVIDERS, startManager, startManagers } from './managers.js';
import { Planes } from './planes.js';

export const KCP = 'kubeadm-control-plane';

/** At its defaults of 50 to 100, core outruns its own cache on a small host, and nine in ten of its patches conflict. */
const CORE_CONCURRENCY = Object.fromEntries(
  ['cluster', 'machine', 'machinehealthcheck'].map((kind) => [`${kind}-concurrency`, 2 * availableParallelism()]),
);

/** All that both sides share: everything but the control plane controller. */
export interface Site extends Running {
  dir: string;
  management: ApiServer;
  temporalAddress: string;
  planes: Planes;
  pids: Record<string, number>;
  /** Fails as soon as one of the site's programs ends. */
  whileUp<T>(work: Promise<T>): Promise<T>;
}

export async function startSite(dir: string, unpaced: boolean): Promise<Site> {
  const site = await startTogether(async (add) => {
    const { management, temporal } = add(await startStack(dir, [], [], startBenchTemporal));
    await install(management, KUBEADM_PROVIDERS, { webhooks: true });
    const providers = KUBEADM_PROVIDERS.filter((name) => name !== KCP && name !== 'core');
    const settings = { 'feature-gates': `ClusterTopology=true,ReconcilerRateLimiting=${!unpaced}` };
    add(await startManagers(management, providers, dir, { settings }));
    add(await startManager(management, 'core', dir, { settings: { ...settings, ...CORE_CONCURRENCY } }));
    return { dir, management, temporalAddress: temporal.address };
  });
  const watching = new AbortController();
  return {
    ...site,
    planes: new Planes(site.management.client, watching.signal),
    pids: {
      ...temporalPids(),
      kubeApiserver: childNamed('kube-apiserver'),
      etcd: childNamed('etcd'),
      garbageCollector: childNamed('kube-controller-manager'),
      core: childNamed('core'),
      bootstrap: childNamed('kubeadm-bootstrap'),
      provider: childNamed('dev-infrastructure'),
      benchmark: process.pid,
    },
    whileUp: (work) => Promise.race([work, site.ended.then((error) => Promise.reject(error))]),
    stop() {
      watching.abort();
      site.management.client.close();
      return site.stop();
    },
  };
}
