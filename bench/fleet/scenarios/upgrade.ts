import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import inc from 'semver/functions/inc.js';
import { mapValues, meter, rounded, rssMb } from '../../meter.js';
import { activitiesAt, perMachine, requestsTo } from '../../requests.js';
import { type PlaneKey, VERSION } from '../planes.js';
import type { Replica, Site } from '../site.js';

export async function upgradeOne(site: Site, key: PlaneKey): Promise<void> {
  const version = `v${inc(site.controlPlanes.get(key)?.spec.version ?? VERSION, 'patch')}`;
  await site.settled(key, await site.edit(key, { version }));
}

/** Upgrades these control planes all at once. */
export async function upgrade(site: Site, keys: PlaneKey[]): Promise<object> {
  const machines = keys.flatMap((key) => site.machinesOf(key)).length;
  const counts = async (): Promise<[Record<string, number>, Record<string, number>]> => [
    await activitiesAt(...site.replicas.map(({ metricsUrl }) => metricsUrl)),
    { management: (await requestsTo(site.management)).reads, ...site.network.requests },
  ];
  const [activitiesBefore, requestsBefore] = await counts();
  const [began, looks, used] = [performance.now(), site.looks, meter(site.pids())];
  await Promise.all(keys.map((key) => upgradeOne(site, key)));
  const [seconds, cpu] = [rounded((performance.now() - began) / 1000, 1), used()];
  const [activities, requests] = await counts();
  return {
    planes: keys.length,
    seconds,
    activitiesPerMachine: perMachine(activitiesBefore, activities, machines),
    requestsPerMachine: perMachine(requestsBefore, requests, machines),
    looksPerMachine: rounded((site.looks - looks) / machines, 1),
    cpuMsPerMachine: mapValues(cpu, (spent) => rounded((spent * 1000) / machines)),
    rssMb: rssMb(site.pids().quorate),
  };
}

/** The same with a second worker, and how many of the steps that changed something each one took. */
export async function twoWorkers(site: Site, keys: PlaneKey[]): Promise<object> {
  const { metricsUrl } = await site.startQuorate('--only=worker');
  while (!(await fetch(metricsUrl.replace('metrics', 'readyz')).catch(() => undefined))?.ok) await sleep(200);
  const stepsOf = async ({ logPath }: Replica): Promise<number> =>
    (await readFile(logPath, 'utf8')).split('"step done"').length - 1;
  const before = await Promise.all(site.replicas.map(stepsOf));
  const result = await upgrade(site, keys);
  const after = await Promise.all(site.replicas.map(stepsOf));
  await site.replicas.pop()?.stop();
  return { ...result, stepsOfEach: after.map((steps, index) => steps - (before[index] ?? 0)) };
}
