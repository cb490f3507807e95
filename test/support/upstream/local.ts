import { afterAll, beforeAll } from 'vitest';
import { Annotation } from '../../../src/api/names.js';
import { DevFolder } from '../../../src/cli/demo/dev-folder.js';
import { serveLocalProvider } from '../../../src/cli/dev/dev.js';
import { writeEnvFile } from '../../../src/cli/dev/env-file.js';
import { serveStore } from '../../../src/cli/dev/store.js';
import { type Running, startTogether } from '../../../src/local/stack/server.js';
import { LiveCluster, storiesOf } from '../live/cluster.js';
import { example } from '../live/examples.js';
import { besideUpstream } from './site.js';

/** Stories on local machines, with upstream's core and bootstrap provider in place of the standalone ones. */
export function onLocalMachines(define: (story: ReturnType<typeof storiesOf>['story']) => void) {
  besideUpstream(['core', 'kubeadm-bootstrap', 'kubeadm-control-plane'], (site) => {
    let live: LiveCluster;
    let local: Running;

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

    define(storiesOf(() => live).story);
  });
}

export async function createHandedOver(live: LiveCluster, replicas: number) {
  const items = example('cluster.yaml');
  const plane = items.find(({ kind }) => kind === 'KubeadmControlPlane');
  plane.metadata.annotations = { [Annotation.paused]: 'quorate' };
  plane.spec.replicas = replicas;
  await live.apply({ apiVersion: 'v1', kind: 'List', items });
  await live.settled({ replicas, created: replicas });
}
