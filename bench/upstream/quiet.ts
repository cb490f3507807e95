import { setTimeout as sleep } from 'node:timers/promises';
import { meter, rounded } from '../meter.js';
import type { Controller } from './controllers.js';
import { passes, total } from './metrics.js';
import { isSettled } from './planes.js';
import type { Site } from './site.js';

const LOOK_DEADLINE_MS = 10 * 60_000;
const QUIET_DEADLINE_MS = 120_000;
/** Upstream holds a control plane's events for up to as long. */
const WINDOW_MS = 5_000;
/** Both sides probe every idle cluster. */
const QUIET_CORES = { base: 0.25, perPlane: 0.005 };

/** Until the replicas of one controller have made a pass for each of so many control planes. */
export async function awaitFirstReconcile(replicas: Controller[], planes: number): Promise<void> {
  for (const deadline = Date.now() + LOOK_DEADLINE_MS; Date.now() < deadline; await sleep(500)) {
    let looks = 0;
    // Upstream's pass sees nothing of a cluster that it has not connected to yet.
    for (const replica of replicas)
      looks += Math.min(
        await passes(replica),
        replica.side === 'upstream' ? await total(replica, 'capi_cluster_cache_connection_up') : Infinity,
      );
    if (looks >= planes) return;
  }
  throw new Error(`${replicas[0]?.side} did not look at every control plane. See ${replicas[0]?.logPath}.`);
}

export interface Quiet {
  /** False where the wait was given up. */
  reached: boolean;
  cores: number;
}

/** Until every control plane is settled, none changes, and the run's processes use little CPU. */
export async function awaitQuiet({ planes, pids }: Site, controllers: Controller[]): Promise<Quiet> {
  await Promise.all(planes.names.map((name) => planes.until(name, 'settled', isSettled)));
  const all = { ...pids, ...Object.fromEntries(controllers.map(({ pid }) => [pid, pid])) };
  for (const deadline = Date.now() + QUIET_DEADLINE_MS; ; ) {
    const [began, used] = [performance.now(), meter(all)];
    await sleep(WINDOW_MS);
    const cores = rounded(sum(Object.values(used())) / (WINDOW_MS / 1000), 2);
    const reached = planes.changedAt < began && cores < QUIET_CORES.base + QUIET_CORES.perPlane * planes.names.length;
    if (reached || Date.now() > deadline) return { reached, cores };
  }
}

export function sum(values: number[]): number {
  return values.reduce((a, b) => a + b, 0);
}
