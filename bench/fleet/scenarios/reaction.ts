import { setTimeout as sleep } from 'node:timers/promises';
import type { Machine } from '../../../src/api/machine.js';
import { memoize } from '../../../src/objects/compare.js';
import { type Spread, spreadOf } from '../../meter.js';
import type { PlaneKey } from '../planes.js';
import type { Site } from '../site.js';

/** For the last looks of one sample to end before the next begins. */
const BETWEEN_SAMPLES_MS = 300;

/** When the watch showed each Machine for the first time. */
const births = memoize((site: Site) => {
  const times = new Map<string, number>();
  site.machines.onChange(({ object: { metadata } }) => {
    if (!times.has(metadata.name)) times.set(metadata.name, performance.now());
  });
  return ({ metadata }: Machine): number => times.get(metadata.name) ?? Infinity;
});

/** From sending a change of `replicas` until a watch shows the new Machine, on one control plane after another. */
export async function reactions(site: Site, keys: PlaneKey[], goOn: (done: number) => boolean): Promise<Spread> {
  const createdAtOf = births(site);
  const isSmall = (key: PlaneKey): boolean => site.controlPlanes.get(key)?.spec.replicas === 3;
  const times: number[] = [];
  // The one that has been idle for longest, since its workflow and its connections are the least likely to be at hand.
  const idlest = (): PlaneKey | undefined =>
    keys.filter(isSmall).sort((a, b) => (site.lookedAt.get(a.name) ?? 0) - (site.lookedAt.get(b.name) ?? 0))[0];
  while (times.length === 0 || goOn(times.length)) {
    const key = idlest();
    if (!key) {
      await shrink(site, keys);
      continue;
    }
    const began = performance.now();
    await site.settled(key, await site.edit(key, { replicas: 5 }));
    times.push(
      Math.min(
        ...site
          .machinesOf(key)
          .map(createdAtOf)
          .filter((at) => at > began),
      ) - began,
    );
    await sleep(BETWEEN_SAMPLES_MS);
  }
  return spreadOf(times);
}

/** Brings those that have been scaled back to three Machines. */
export async function shrink(site: Site, keys: PlaneKey[]): Promise<void> {
  const grown = keys.filter((key) => site.controlPlanes.get(key)?.spec.replicas !== 3);
  await Promise.all(grown.map(async (key) => site.settled(key, await site.edit(key, { replicas: 3 }))));
  await sleep(BETWEEN_SAMPLES_MS);
}
