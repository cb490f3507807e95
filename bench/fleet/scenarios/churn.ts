import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Namespaces } from '../../../src/api/core.js';
import { KubeadmControlPlanes } from '../../../src/api/kubeadm-control-plane.js';
import { openFiles, rssMb } from '../../meter.js';
import type { PlaneKey } from '../planes.js';
import { keyOf } from '../populate.js';
import type { Site } from '../site.js';
import { upgradeOne } from './upgrade.js';

const PAUSE_MS = 15_000;
const CUT_OFF_MS = 60_000;

/** Upgrades, replaces and cuts off clusters without end, and samples Quorate's memory and open files each minute. */
export async function churn(site: Site, minutes: number, report: (progress: object) => Promise<void>): Promise<void> {
  const { management, network, keys } = site;
  const busy = new Set<PlaneKey>();
  let made = keys.length;
  const kinds: Record<string, (key: PlaneKey) => Promise<void>> = {
    upgraded: (key) => upgradeOne(site, key),
    async replaced(key) {
      await management.delete(KubeadmControlPlanes, key);
      await site.until(`${key.name} is gone`, () => !site.controlPlanes.get(key));
      const alone = !keys.some((other) => other !== key && other.namespace === key.namespace);
      if (alone) await management.delete(Namespaces, { name: key.namespace });
      network.remove(key.name);
      Object.assign(key, keyOf(made++, 1));
      await site.planes.declare(key);
      await site.settled(key);
    },
    async cutOff(key) {
      network.cluster(key.name).cutOff = true;
      await sleep(CUT_OFF_MS);
      network.cluster(key.name).reconnect();
      await site.settled(key);
    },
  };

  const { quorate } = site.pids();
  const done: Record<string, number> = {};
  const samples: object[] = [];
  const began = performance.now();
  const lanes = Object.entries(kinds).map(async ([kind, work]) => {
    while (samples.length <= minutes) {
      const free = keys.filter((key) => !busy.has(key));
      const key = free[randomInt(free.length)] as PlaneKey;
      busy.add(key);
      await work(key);
      busy.delete(key);
      done[kind] = (done[kind] ?? 0) + 1;
      await sleep(PAUSE_MS);
    }
  });
  const sample = async (): Promise<void> => {
    for (let minute = 0; minute <= minutes; minute++) {
      await sleep(began + minute * 60_000 - performance.now());
      samples.push({ minute, rssMb: rssMb(quorate), openFiles: openFiles(quorate) });
      await report({ ...done, samples });
    }
  };
  await Promise.all([...lanes, sample()]);
}
