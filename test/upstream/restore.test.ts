import { afterAll, beforeAll, expect } from 'vitest';
import { Annotation } from '../../src/api/names.js';
import { DevFolder } from '../../src/cli/demo/dev-folder.js';
import { serveLocalProvider } from '../../src/cli/dev/dev.js';
import { writeEnvFile } from '../../src/cli/dev/env-file.js';
import { serveStore } from '../../src/cli/dev/store.js';
import { type Running, startTogether } from '../../src/local/stack/server.js';
import { LiveCluster, PLANE, storiesOf } from '../support/live/cluster.js';
import { example } from '../support/live/examples.js';
import {
  backedUp,
  expectSameData,
  loseHosts,
  lossBefore,
  restore,
  watchForTwoClusters,
} from '../support/live/restore.js';
import { besideUpstream } from '../support/upstream/site.js';

// Local machines, with upstream's core and bootstrap provider in place of the standalone ones.
besideUpstream(['core', 'kubeadm-bootstrap', 'kubeadm-control-plane'], (site) => {
  let live: LiveCluster;
  let local: Running;
  const { story } = storiesOf(() => live);

  beforeAll(async () => {
    const { dir, stack, kubectl } = site();
    await kubectl(['apply', '-f', 'deploy/backup']);
    local = await startTogether(async (add) => {
      add(serveLocalProvider(dir, stack));
      add(await serveStore(dir, stack.management.client));
      return {};
    });
    await writeEnvFile(dir, stack);
    live = new LiveCluster(await new DevFolder(dir).ready());
  });

  afterAll(async () => {
    live?.witness.stop();
    await live?.writer.stop();
    live?.dev.management.close();
    await local?.stop();
  });

  story('three machines come up', async (live) => {
    const items = example('cluster.yaml');
    items.find(({ metadata, spec }) => metadata.name === PLANE && spec.replicas).metadata.annotations = {
      [Annotation.paused]: 'quorate',
    };
    await live.apply({ apiVersion: 'v1', kind: 'List', items });
    await live.settled({ replicas: 3, created: 3 });
    await backedUp(live);
  });

  story('two of three hosts lose power, and one command brings the data back', async (live) => {
    const { lastWrite } = await loseHosts(live, 2);
    const overlaps = watchForTwoClusters(live);
    expect(await restore(live, '--yes')).toMatchObject({ phase: 'Done', notes: [] });
    expect(await overlaps()).toEqual([]);
    await live.settled({ replicas: 3, created: 4 });
    expect(await lossBefore(live, lastWrite)).toBeLessThan(5);
    await live.keptEveryWrite();
    await expectSameData(live, 3);
  });
});
