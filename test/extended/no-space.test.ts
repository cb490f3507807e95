import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { Annotation } from '../../src/api/names.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { CLUSTER, type LiveCluster, storiesOnOneCluster } from '../support/live/cluster.js';

const QUOTA = 32 * 2 ** 20;

const story = storiesOnOneCluster();

async function createWithSmallQuota(live: LiveCluster) {
  const example = await readFile(join(PACKAGE_ROOT, 'examples', 'cluster.yaml'), 'utf8');
  const items = parseAllDocuments(example).map((document) => document.toJS());
  const { spec } = items.find(({ kind }) => kind === 'KubeadmControlPlane');
  spec.kubeadmConfigSpec.clusterConfiguration.etcd.local.extraArgs = [
    { name: 'quota-backend-bytes', value: `${QUOTA}` },
  ];
  await live.apply({ apiVersion: 'v1', kind: 'List', items });
}

/** Rewrites one large ConfigMap until etcd refuses, so that nearly all of the database is history. */
async function fill(live: LiveCluster) {
  const refusal = await (async () => {
    const metadata = { namespace: 'default', name: 'filler' };
    for (let count = 0; count < 200; count++) {
      const data = { count: `${count}`, filler: 'x'.repeat(900_000) };
      await live.applyInWorkload({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data }, '--server-side');
    }
  })().catch((error) => error);
  expect(refusal?.message).toContain('database space exceeded');
}

story('a small quota fills, and the cluster takes writes again with no person', async (live) => {
  await createWithSmallQuota(live);
  await live.settled({ replicas: 3, created: 3 });
  await live.keptEveryWrite();

  await fill(live);
  live.say('etcd is full');
  await live.demo.follow('NOSPACE to be disarmed', ({ metadata }) =>
    Boolean(JSON.parse(metadata.annotations[Annotation.spaceRecovery] ?? '{}').disarmed),
  );
  live.say('NOSPACE is disarmed');
  await live.keptEveryWrite();
  await live.settled({ replicas: 3, created: 3 });

  const { rows } = JSON.parse(await live.dev.run('quorate', 'explain', CLUSTER, '-o', 'json'));
  expect(rows.map(({ dbSize, dbSizeQuota }) => [dbSize < QUOTA / 2, dbSizeQuota])).toEqual(
    Array(3).fill([true, QUOTA]),
  );
  await live.keptEveryWrite();
});
