// A restore that is cancelled once it has a seed takes each kind of step, and polls little.

import { expect } from 'vitest';
import { SOON, storiesOnOneCluster } from '../support/live/cluster.js';
import { example } from '../support/live/examples.js';
import { backedUp, restore } from '../support/live/restore.js';
import { runsOf } from '../support/live/temporal.js';
import { keep, readable, recording } from '../support/site/histories.js';

const WANTED = { restore: 'buildRestore', 'controlPlane.restore': 'createMachine' };

storiesOnOneCluster()('records the histories of a restore', async (live) => {
  const items = example('cluster.yaml');
  items.find(({ kind }) => kind === 'KubeadmControlPlane').spec.replicas = 1;
  await live.apply({ apiVersion: 'v1', kind: 'List', items });
  await live.settled({ replicas: 1, created: 1 });
  await backedUp(live);
  const ending = restore(live, '--yes', '--even-with-quorum').catch(String);
  await live.until('the seed', async () => live.witness.machines.created.length > 1);
  await live.kubectl('delete', 'clusterrestores', '--all');
  await ending;
  await live.until('the seed to go', async () => (await live.machines()).length === 1);

  for (const [wanted, activity] of Object.entries(WANTED)) {
    const find = async () =>
      (await runsOf(live, 'ExecutionStatus != "Running"')).find(
        ({ type, memo }) => (type === 'controlPlane' ? `${type}.${memo?.operation?.saga}` : type) === wanted,
      );
    await expect.poll(find, SOON).toBeDefined();
    const history = await (await find()).history();
    expect(readable(history)).toContain(`\n${activity}\n`);
    await keep(wanted, recording(history), live.dir);
  }
});
