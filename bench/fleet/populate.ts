import { writeFile } from 'node:fs/promises';
import { setPriority } from 'node:os';
import { INTENT_LIFE_MS } from '../../src/api/temporal/decision.js';
import type { PlaneKey } from './planes.js';
import type { Site } from './site.js';

export function keyOf(index: number, perNamespace: number): PlaneKey {
  return { namespace: `fleet-${Math.floor(index / perNamespace)}`, name: `plane-${String(index).padStart(5, '0')}` };
}

export async function inLanes<T>(items: T[], lanes: number, work: (item: T) => Promise<unknown>): Promise<void> {
  const rest = items.values();
  const lane = async (): Promise<void> => {
    for (const item of rest) await work(item);
  };
  await Promise.all(Array.from({ length: lanes }, lane));
}

/** Has Quorate grow one control plane, copies it, and starts Quorate anew on the whole fleet. Resolves with the seconds from then to rest. */
export async function populate(site: Site, planes: number, perNamespace: number, replicas = 1): Promise<number> {
  const first = keyOf(0, perNamespace);
  await site.startQuorate();
  await site.planes.declare(first);
  site.keys.push(first);
  await site.rested(0, 2_000);
  await site.stopQuorate();

  const model = await site.planes.modelOf(first);
  const others = Array.from({ length: planes - 1 }, (_, index) => keyOf(index + 1, perNamespace));
  await inLanes(others, 8, (key) => site.planes.copy(model, key));
  site.keys.push(...others);
  // Quorate has brought the model's kubeadm-config in line with its spec, as kubeadm would have from the start.
  const config = site.network.cluster(first.name).get('configmaps', 'kubeadm-config');
  for (const { name } of others) {
    const cluster = site.network.cluster(name);
    await site.until(`${name} has its hosts`, () => cluster.hosts.size === 3);
    cluster.put(JSON.parse(JSON.stringify(config).replaceAll(first.name, name)));
  }

  const since = performance.now();
  for (let started = 0; started < replicas; started++) await weighLess((await site.startQuorate()).pid, replicas);
  // A new workflow looks once more when any intent from before it has expired.
  const quietMs = INTENT_LIFE_MS + 2_000;
  await site.rested(since, quietMs);
  return Math.round((performance.now() - since - quietMs) / 1000);
}

/**
 * On full cores, all replicas together get the share of one process. With a share each they would starve the one process
 * that plays every cluster, which real clusters do not have in common.
 */
async function weighLess(pid: number, replicas: number): Promise<void> {
  if (replicas === 1) return;
  const nice = Math.round(Math.log(replicas) / Math.log(1.25));
  setPriority(pid, nice);
  // Where Linux schedules by session, only this value counts.
  await writeFile(`/proc/${pid}/autogroup`, String(nice)).catch(() => {});
}
