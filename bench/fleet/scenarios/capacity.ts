import type { PlaneKey } from '../planes.js';
import type { Site } from '../site.js';
import { throttled } from './throttled.js';
import { upgrade } from './upgrade.js';

const SHARE = 0.25;

/**
 * Upgrades with one replica and then with two, which may each run for a quarter of the time. So Quorate is what is short
 * of CPU, also on a machine whose cores the API server could fill.
 */
export async function capacity(site: Site, keys: PlaneKey[]): Promise<object> {
  const one = await throttled(site, SHARE, () => upgrade(site, keys));
  const since = performance.now();
  await site.startQuorate();
  const moved = (): number => site.keys.filter(({ name }) => (site.lookedAt.get(name) ?? 0) > since).length;
  await site.until('the second replica has taken clusters', () => moved() > 0);
  const isWatchedOnce = ({ name }: PlaneKey): boolean => site.network.cluster(name).listenerCount('nodes') <= 1;
  await site.until('the first has let go of them', () => site.keys.every(isWatchedOnce), 500);
  await site.rested(0, 10_000);
  const two = await throttled(site, SHARE, () => upgrade(site, keys));
  await site.replicas.pop()?.stop();
  return { one, two };
}
