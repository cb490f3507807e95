import { expect } from 'vitest';
import { isTrue } from '../../src/objects/conditions.js';
import { type LiveCluster, storiesOnOneCluster } from '../support/live/cluster.js';
import { LivePool } from '../support/live/pool.js';
import { boxOf, processesOf } from '../support/live/processes.js';
import {
  backedUp,
  expectSameData,
  loseHosts,
  lossBefore,
  restore,
  watchForTwoClusters,
} from '../support/live/restore.js';
import { addWorker, createCluster, settledAfter } from './machines.js';

const story = storiesOnOneCluster();
let worker: string;

story('three machines and a worker come up, and a pod runs there', async (live) => {
  await createCluster(live, { replicas: 3, maxSurge: 1 });
  worker = await addWorker(live);
  await runPod(live, 'before');
  await backedUp(live);
});

story("through a restore the worker's pod keeps running, and its Node comes back by itself", async (live) => {
  const sleepers = () => processesOf(boxOf(live.dir, worker)).filter(({ program }) => program === 'sleep');
  const kubelet = () => processesOf(boxOf(live.dir, worker)).find(({ program }) => program === 'kubelet');
  const before = { sleepers: sleepers(), kubelet: kubelet() };
  expect(before.sleepers).not.toEqual([]);
  const { lastWrite } = await loseHosts(live, 2);

  const overlaps = watchForTwoClusters(live);
  expect(await restore(live, '--yes')).toMatchObject({ phase: 'Done', notes: [] });
  expect(await overlaps()).toEqual([]);
  await settledAfter(live, { replicas: 3, created: 4 });
  expect(await lossBefore(live, lastWrite)).toBeLessThan(5);
  await expectSameData(live, 3);

  expect(await new LivePool(live).settled(1)).toEqual([worker]);
  expect(kubelet()).toEqual(before.kubelet);
  // A sandbox is a `sleep` too, and CoreDNS may have moved here.
  expect(sleepers()).toEqual(expect.arrayContaining(before.sleepers));
  expect(await podOf(live, 'before')).toMatchObject({ status: { containerStatuses: [{ restartCount: 0 }] } });
  // Its kubelet follows the restored cluster.
  await runPod(live, 'after');
  await live.keptEveryWrite();
});

async function runPod(live: LiveCluster, name: string): Promise<void> {
  const containers = [{ name, image: 'localhost/busybox:local', command: ['sleep', '86400'] }];
  await live.applyInWorkload({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name },
    spec: { nodeName: worker, containers },
  });
  await live.until(`pod ${name}`, async () => isTrue(await podOf(live, name), 'Ready'));
}

async function podOf(live: LiveCluster, name: string) {
  return JSON.parse(await live.inWorkload('get', 'pod', name, '-o', 'json'));
}
