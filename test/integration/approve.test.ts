import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Clusters } from '../../src/api/cluster.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { RolloutPolicies } from '../../src/api/rollout-policy.js';
import { readPolicies } from '../../src/control-plane/read/policies.js';
import { QUORATE_BIN } from '../../src/package-root.js';
import { installCrds } from '../../src/standalone/crds/install.js';
import { giveTurns, NEW, Paced, policyOf } from '../support/policy.js';
import { startTestApiServer, type TestApiServer } from '../support/stack.js';

let server: TestApiServer;
beforeAll(async () => {
  server = await startTestApiServer();
});
afterAll(() => server?.stop());

test('without the CRD there are no policies, and no error', async () => {
  expect(await readPolicies(server.client)).toEqual({ policies: [] });
});

test('quorate approve writes what gives the rollout its turn', async () => {
  const { client, kubeconfigPath } = server;
  await installCrds(client, [Clusters, KubeadmControlPlanes, RolloutPolicies]);
  const paced = new Paced(policyOf({ waves: [{ name: 'production', approval: true }] }));
  paced.look();
  const { apiVersion, kind, metadata, spec, status } = paced.plane;
  const key = { namespace: metadata.namespace, name: metadata.name };
  await client.create(KubeadmControlPlanes, {
    apiVersion,
    kind,
    metadata: { ...key, annotations: metadata.annotations },
    spec,
  });
  await client.patch(
    KubeadmControlPlanes,
    key,
    { status: { ...status, observedGeneration: 1 } },
    { subresource: 'status' },
  );
  await client.create(RolloutPolicies, paced.policy);
  const { grants, waves } = giveTurns([paced]);
  expect(grants).toBeUndefined();

  const args = ['approve', 'fleet', 'production', '--change', waves[0].change, '--kubeconfig', kubeconfigPath];
  expect((await execa(process.execPath, [QUORATE_BIN, ...args])).stdout).toContain(`default/cp at ${NEW}`);
  paced.policy = await client.get(RolloutPolicies, { name: 'fleet' });
  expect(giveTurns([paced]).grants).toEqual([{ controlPlane: 'default/cp', ticket: paced.progress.ticket }]);
});
