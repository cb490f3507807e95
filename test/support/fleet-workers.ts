// The workers of the benchmark's clusters, as Cluster API's core sums them up on each Cluster.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Site } from '../../bench/fleet/site.js';
import { Clusters } from '../../src/api/cluster.js';
import { newCondition, withConditions } from '../../src/objects/conditions.js';

const SIZE = 3;

/**
 * Each cluster has one pool with a surge of one. It makes no Machine until its control plane has its version, and a
 * Machine of a broken image never becomes available. The old ones then stay, so the pool is `Available` all the while.
 */
export function playWorkers(site: Site, version: string, signal: AbortSignal) {
  const template = { version, image: 'first', broken: false };
  const pools = new Map(
    site.keys.map((key) => [key, { machines: Array(SIZE).fill({ ...template, up: true }), said: '' }]),
  );
  const isCurrent = ({ version, image }) => version === template.version && image === template.image;

  function step(key, machines) {
    const starting = machines.find(({ up, broken }) => !up && !broken);
    if (starting) return machines.map((one) => (one === starting ? { ...one, up: true } : one));
    const old = machines.filter((one) => !isCurrent(one));
    const leaving = old.find(({ up }) => !up) ?? (machines.filter(({ up }) => up).length > SIZE && old[0]);
    if (leaving) return machines.toSpliced(machines.indexOf(leaving), 1);
    const stable = site.machinesOf(key).every(({ spec }) => spec.version === template.version);
    return old[0] && stable && machines.length === SIZE ? [...machines, { ...template, up: false }] : machines;
  }

  async function report(key, machines) {
    const [up, current] = [machines.filter((one) => one.up).length, machines.filter(isCurrent).length];
    const workers = {
      desiredReplicas: SIZE,
      replicas: machines.length,
      readyReplicas: up,
      availableReplicas: up,
      upToDateReplicas: current,
    };
    const desired = [
      newCondition('WorkersAvailable', up >= SIZE, up >= SIZE ? 'Available' : 'NotAvailable'),
      newCondition(
        'WorkerMachinesUpToDate',
        current === machines.length,
        current === machines.length ? 'UpToDate' : 'NotUpToDate',
      ),
    ];
    const conditions = withConditions(await site.management.get(Clusters, key), desired, Date.now());
    await site.management.patch(Clusters, key, { status: { workers, conditions } }, { subresource: 'status' });
  }

  const ended = (async () => {
    for (; !signal.aborted; await sleep(300))
      for (const [key, pool] of pools) {
        pool.machines = step(key, pool.machines);
        const state = JSON.stringify([pool.machines, template]);
        if (state !== pool.said) await report(key, pool.machines);
        pool.said = state;
      }
  })();
  return { template, ended, imagesOf: (key) => pools.get(key).machines.map(({ image }) => image) };
}
