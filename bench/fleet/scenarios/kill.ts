import { setTimeout as sleep } from 'node:timers/promises';
import { mapValues, rounded, rssMb, spreadOf } from '../../meter.js';
import type { PlaneKey } from '../planes.js';
import type { Site } from '../site.js';

/** Long enough for the connections of a killed process to have closed. */
const CLOSED_MS = 1_000;

/** One replica gets SIGKILL. A cluster is watched again once its Nodes and pods are, and its etcd has been asked. */
export async function kill(site: Site, report: (result: object) => Promise<void>): Promise<object> {
  const watchers = ({ name }: PlaneKey): number =>
    Math.min(...['nodes', 'pods'].map((plural) => site.network.cluster(name).listenerCount(plural)));
  const watchedTwice = site.keys.filter((key) => watchers(key) > 1).length;
  const victim = site.replicas.pop();
  if (!victim) throw new Error('no replica runs');
  const began = performance.now();
  process.kill(victim.pid, 'SIGKILL');
  await sleep(CLOSED_MS);
  const unwatched = site.keys.filter((key) => watchers(key) === 0);
  // A survivor's watch that was only being renewed is back by now, and its cluster would never be reconciled.
  await sleep(CLOSED_MS);
  const lost = unwatched.filter((key) => watchers(key) === 0);
  const back = new Map<PlaneKey, number>();
  const alarmed = new Set<PlaneKey>();
  const sampling = setInterval(() => {
    for (const key of lost)
      if (!back.has(key) && watchers(key) > 0 && site.network.cluster(key.name).askedAt > began + CLOSED_MS)
        back.set(key, (performance.now() - began) / 1000);
    for (const key of site.keys) if (!site.isSettled(key)) alarmed.add(key);
  }, 500);
  const soFar = (): object => ({
    clusters: lost.length,
    watchedTwice,
    watchedAgainSeconds: spreadOf([...back.values()], 1),
    falseAlarms: alarmed.size,
    rssMbOf: mapValues(site.pids(), rssMb),
  });
  try {
    await site.until('its clusters are watched again', () => back.size === lost.length, 500);
    await report(soFar());
    await site.until(
      'they have been reconciled',
      () => lost.every(({ name }) => (site.lookedAt.get(name) ?? 0) > began),
      500,
    );
  } finally {
    clearInterval(sampling);
  }
  return { ...soFar(), caughtUpSeconds: rounded((performance.now() - began) / 1000) };
}
