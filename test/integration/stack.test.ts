import { afterAll, beforeAll, expect, test } from 'vitest';
import { Clusters } from '../../src/api/cluster.js';
import { Secrets } from '../../src/api/core.js';
import { asOwner } from '../../src/api/objects.js';
import { startTestStack, type TestStack } from '../support/stack.js';

const patiently = { timeout: 60_000, interval: 200 };

let stack: TestStack;
beforeAll(async () => {
  stack = await startTestStack();
});
afterAll(() => stack?.stop());

function createCluster(name: string) {
  const { apiVersion, kind } = Clusters;
  return stack.management.create(Clusters, { apiVersion, kind, metadata: { namespace: 'default', name }, spec: {} });
}

test('what a deleted Cluster owned is collected', async () => {
  const cluster = await createCluster('owner');
  const metadata = { namespace: 'default', name: 'owned', ownerReferences: [asOwner(cluster)] };
  await stack.management.create(Secrets, { apiVersion: 'v1', kind: 'Secret', metadata });
  await stack.management.delete(Clusters, cluster.metadata);
  await expect.poll(() => stack.management.get(Secrets, metadata), patiently).toBeUndefined();
});

test('one process serves twice, and a workflow outlives a restart of Temporal', async () => {
  const role = {
    activities: () => ({ nothing: async () => {} }),
    watch: ({ informer, wake }) => informer(Clusters).onChange(({ object }) => wake('absent', object)),
  };
  const runs = async () => {
    const found = [];
    for await (const { runId } of stack.temporal.workflow.list()) found.push(runId);
    return found;
  };
  await stack.serve([role]).stop();
  const service = stack.serve([role]);
  await createCluster('woken');
  await expect.poll(runs, patiently).not.toEqual([]);
  await service.stop();

  const before = await runs();
  await stack.withoutTemporal(async () => {});
  await expect.poll(runs, patiently).toEqual(expect.arrayContaining(before));
});
