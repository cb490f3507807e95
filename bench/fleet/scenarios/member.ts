import { setTimeout as sleep } from 'node:timers/promises';
import { isFalse } from '../../../src/objects/conditions.js';
import { type Spread, spreadOf } from '../../meter.js';
import type { PlaneKey } from '../planes.js';
import type { Site } from '../site.js';

/** Seconds until status shows an etcd member that fails while its pod looks well, so that only a probe can find it. */
export async function memberFailures(site: Site, keys: PlaneKey[]): Promise<Spread> {
  const fail = async (key: PlaneKey, index: number): Promise<number> => {
    await sleep(index * 1_000);
    const { members, leaderId } = site.network.cluster(key.name);
    const member = members.findLast(({ id }) => id !== leaderId);
    if (!member) throw new Error(`${key.name} has no follower`);
    const began = performance.now();
    member.downSince = began;
    await site.until('the failure shows', () => isFalse(site.controlPlanes.get(key), 'EtcdClusterHealthy'));
    const seconds = (performance.now() - began) / 1000;
    member.downSince = undefined;
    await site.settled(key);
    return seconds;
  };
  return spreadOf(await Promise.all(keys.map(fail)), 1);
}
