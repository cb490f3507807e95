import { setTimeout as sleep } from 'node:timers/promises';
import { meter, rounded } from '../../meter.js';
import type { PlaneKey } from '../planes.js';
import type { Site } from '../site.js';
import { throttled } from './throttled.js';

const [SHARE, SECONDS] = [0.05, 120];

/** Quorate gets far less CPU than its probes need. It should fall behind, and report no fault. */
export async function starved(site: Site): Promise<object> {
  const alarmed = new Set<PlaneKey>();
  const sampling = setInterval(() => {
    for (const key of site.keys) if (!site.isSettled(key)) alarmed.add(key);
  }, 1_000);
  const [tunnels, used] = [site.network.requests.tunnels, meter(site.pids())];
  try {
    await throttled(site, SHARE, () => sleep(SECONDS * 1000));
    const cores = rounded((used().quorate ?? NaN) / SECONDS, 3);
    const since = performance.now();
    const isProbed = ({ name }: PlaneKey): boolean => site.network.cluster(name).askedAt > since;
    await site.until('every cluster has been probed again', () => site.keys.every(isProbed), 500);
    return { seconds: SECONDS, cores, newTunnels: site.network.requests.tunnels - tunnels, falseAlarms: alarmed.size };
  } finally {
    clearInterval(sampling);
  }
}
