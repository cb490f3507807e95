import { readFile } from 'node:fs/promises';
import inc from 'semver/functions/inc.js';
import { mapValues, meter, rounded, rssMb } from '../../meter.js';
import { type PlaneKey, VERSION } from '../planes.js';
import type { Replica, Site } from '../site.js';

export async function upgradeOne(site: Site, key: PlaneKey): Promise<void> {
  const version = `v${inc(site.controlPlanes.get(key)?.spec.version ?? VERSION, 'patch')}`;
  await site.settled(key, await site.edit(key, { version }));
}

/** Upgrades these control planes all at once. */
export async function upgrade(site: Site, keys: PlaneKey[]): Promise<object> {
  const machines = keys.flatMap((key) => site.machinesOf(key)).length;
  const [began, looks, used] = [performance.now(), site.looks, meter(site.pids())];
  await Promise.all(keys.map((key) => upgradeOne(site, key)));
  return {
    planes: keys.length,
    seconds: rounded((performance.now() - began) / 1000, 1),
    looksPerMachine: rounded((site.looks - looks) / machines, 1),
    cpuMsPerMachine: mapValues(used(), (cpu) => rounded((cpu * 1000) / machines)),
    rssMb: rssMb(site.pids().quorate),
  };
}

/** The same with a second worker, and how many of the steps that changed something each one took. */
export async function twoWorkers(site: Site, keys: PlaneKey[]): Promise<object> {
  await site.startQuorate('--only=worker');
  const stepsOf = async ({ logPath }: Replica): Promise<number> =>
    (await readFile(logPath, 'utf8')).split('"step done"').length - 1;
  const before = await Promise.all(site.replicas.map(stepsOf));
  const result = await upgrade(site, keys);
  const after = await Promise.all(site.replicas.map(stepsOf));
  await site.replicas.pop()?.stop();
  return { ...result, stepsOfEach: after.map((steps, index) => steps - (before[index] ?? 0)) };
}
