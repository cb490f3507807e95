import { join } from 'node:path';
import { generateIdentity } from 'age-encryption';
import { expect, onTestFinished } from 'vitest';
import { Secrets } from '../../../src/api/core.js';
import { secretData } from '../../../src/clients/kube/secret-data.js';
import { PACKAGE_ROOT } from '../../../src/package-root.js';
import type { TestCluster } from '../site/cluster.js';
import type { Site } from '../site.js';
import { until } from '../workload.js';
import { keyspaceOf } from './keyspace.js';
import { startTestStore } from './store.js';

/** Applies the example policy, takes a backup, runs `meanwhile`, and deletes the policy. */
export async function withBackup(site: Site, edge: TestCluster, meanwhile = async () => {}) {
  const store = await startTestStore();
  onTestFinished(() => store.stop());
  await keyspaceOf(edge.workload).seed();
  for (const [name, texts] of Object.entries({ store: store.secret, key: { 'key.txt': await generateIdentity() } }))
    await edge.create(Secrets, { metadata: { name: `backup-${name}` }, data: secretData(texts) });
  const example = ['-n', edge.name, '-f', join(PACKAGE_ROOT, 'examples/backup-policy.yaml')];
  await site.kubectl(['apply', '--validate=strict', ...example]);
  const { exitCode, stderr } = await site.quorate(['backup', 'create', edge.name, '-n', edge.name]);
  expect(exitCode, stderr).toBe(0);
  await meanwhile();
  await site.kubectl(['delete', ...example]);
  await until(async () => expect(await site.kubectl(['get', 'backupstatuses', '-A', '-o', 'name'])).toBe(''));
}
