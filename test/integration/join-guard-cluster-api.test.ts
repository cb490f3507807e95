// One real API server is both the management cluster and, through a kubeconfig Secret, the workload cluster.
import { rm } from 'node:fs/promises';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Clusters } from '../../src/api/cluster.js';
import { Namespaces, Nodes, Secrets } from '../../src/api/core.js';
import { KubeadmConfigs } from '../../src/api/kubeadm-config.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { Machines } from '../../src/api/machine.js';
import { Annotation } from '../../src/api/names.js';
import { referenceTo } from '../../src/api/objects.js';
import type { Resource } from '../../src/api/resource.js';
import { InputError } from '../../src/cli/input-error.js';
import { readPools } from '../../src/cli/join-guard/read.js';
import { reportCommand } from '../../src/cli/join-guard/report.js';
import { WorkloadPool } from '../../src/clients/workload/pool.js';
import { TemplatedPools } from '../../src/join-guard/read/joiners.js';
import { type ApiServer, startApiServer } from '../../src/local/stack/api-server.js';
import { QUORATE_BIN } from '../../src/package-root.js';
import { installCrds } from '../../src/standalone/crds/install.js';
import { MINUTE, newToken, secret, tokenSecret } from '../support/kubeone/objects.js';
import { identityOf, TOKEN_AUTH } from '../support/kubeone/token-auth.js';
import { scratchDir } from '../support/stack.js';
import { until } from '../support/workload/server.js';

const dir = scratchDir();
const namespace = 'default';
let server: ApiServer;
beforeAll(async () => {
  server = await startApiServer(dir, [TOKEN_AUTH]);
});
afterAll(async () => {
  server?.client.close();
  await server?.stop();
  await rm(dir, { recursive: true, force: true });
});

function guard(...args: string[]) {
  const env = { KUBECONFIG: server.kubeconfigPath };
  return execa(process.execPath, [QUORATE_BIN, 'join-guard', ...args], { env, reject: false });
}

function create({ apiVersion, kind, ...rest }: Resource, name: string, body: object) {
  return server.client.create(
    { apiVersion, kind, ...rest },
    { apiVersion, kind, metadata: { namespace, name }, ...body },
  );
}

/** Resolves with the token in the boot data. Without `minutesLeft` it has gone. */
async function joiner(resource: Resource, name: string, minutesLeft?: number, more = {}) {
  const token = newToken();
  if (minutesLeft) await server.client.create(Secrets, tokenSecret(token, Date.now() + minutesLeft * MINUTE));
  await server.client.create(
    Secrets,
    secret(namespace, name, { value: `discovery:\n  bootstrapToken:\n    token: ${token}\n` }),
  );
  // The config names another token, which no host would get.
  await create(KubeadmConfigs, name, {
    spec: { joinConfiguration: { discovery: { bootstrapToken: { token: newToken() } } } },
  });
  const configRef = { apiGroup: 'bootstrap.cluster.x-k8s.io', kind: 'KubeadmConfig', name };
  const infrastructureRef = { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'Host', name };
  const spec = { clusterName: 'edge', bootstrap: { configRef, dataSecretName: name }, infrastructureRef, ...more };
  await create(resource, name, { spec: resource === Machines ? spec : { template: { spec } } });
  return token;
}

test('a cluster with no kind of pool is an error, and not an all-clear', async () => {
  await expect(readPools(server.client, new WorkloadPool(server.client), {})).rejects.toThrow('serves neither');
});

test('Machines and MachinePools that wait on a dead token are reported, as the API server judges it', async () => {
  const kube = server.client;
  await installCrds(kube, [Clusters, Machines, KubeadmConfigs, TemplatedPools]);
  for (const name of ['edge', 'held', 'cut-off']) await create(Clusters, name, { spec: { paused: name === 'held' } });
  for (const name of ['edge', 'held'])
    await kube.create(Secrets, secret(namespace, `${name}-kubeconfig`, { value: server.kubeconfig }));
  const tokens = {
    booting: await joiner(Machines, 'booting', 10),
    slow: await joiner(Machines, 'slow'),
    expired: await joiner(Machines, 'expired', -1),
    pool: await joiner(TemplatedPools, 'pool', 10),
    'paused-pool': await joiner(TemplatedPools, 'paused-pool', undefined, { clusterName: 'held' }),
  };
  await joiner(Machines, 'unreachable', 10, { clusterName: 'cut-off' });
  await joiner(Machines, 'rke2', 10, {
    bootstrap: { configRef: { apiGroup: 'bootstrap.cluster.x-k8s.io', kind: 'RKE2Config', name: 'rke2' } },
  });
  await joiner(Machines, 'joined');
  await kube.patch(
    Machines,
    { namespace, name: 'joined' },
    { status: { nodeRef: { name: 'joined' } } },
    { subresource: 'status' },
  );
  await joiner(Machines, 'registered', undefined, { providerID: 'host://7' });
  await kube.create(Nodes, {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name: 'host-7' },
    spec: { providerID: 'host://7' },
  });

  const { exitCode, stdout, stderr } = await guard('-A', '-o', 'json');
  const { items } = JSON.parse(stdout);
  const answers = Object.fromEntries(
    items.map(({ name, kind, verdict, findings }) => [
      name,
      [kind, verdict, ...findings.map(({ reason }) => reason)].join(' '),
    ]),
  );
  expect(answers).toEqual({
    booting: 'Machine canJoin',
    slow: 'Machine cannotJoin TokenDead',
    expired: 'Machine cannotJoin TokenDead',
    pool: 'MachinePool canJoin',
    'paused-pool': 'MachinePool cannotJoin Paused TokenDead',
    unreachable: 'Machine unknown',
    rke2: 'Machine skipped',
    registered: 'Machine skipped',
  });
  expect(exitCode).toBe(1);
  for (const [name, token] of Object.entries(tokens)) {
    await until(async () =>
      expect((await identityOf(kube, token)) !== undefined, name).toBe(answers[name].includes('canJoin')),
    );
    expect(stdout + stderr).not.toContain(token.slice(7));
  }
});

test("a token is not judged by a cluster that is not the control plane's", async () => {
  const kube = server.client;
  await installCrds(kube, [KubeadmControlPlanes]);
  const infrastructureRef = { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'HostTemplate', name: 'edge' };
  const plane = await create(KubeadmControlPlanes, 'edge', {
    spec: { version: 'v1.34.3', machineTemplate: { spec: { infrastructureRef } } },
  });
  await kube.patch(Clusters, { namespace, name: 'edge' }, { spec: { controlPlaneRef: referenceTo(plane) } });
  async function answersWith(uid: string | undefined) {
    const metadata = { annotations: { [Annotation.clusterUid]: uid ?? null } };
    await kube.patch(KubeadmControlPlanes, { namespace, name: 'edge' }, { metadata });
    const workloads = new WorkloadPool(kube);
    const items = await readPools(kube, workloads, {}).finally(() => workloads.close());
    return ['booting', 'slow', 'pool'].map((wanted) => items.find(({ name }) => name === wanted));
  }

  const own = (await kube.get(Namespaces, { name: 'kube-system' })).metadata.uid;
  for (const uid of [undefined, own])
    expect((await answersWith(uid)).map(({ verdict }) => verdict)).toEqual(['canJoin', 'cannotJoin', 'canJoin']);
  for (const answer of await answersWith('another'))
    expect(answer).toMatchObject({ verdict: 'unknown', summary: expect.stringContaining('another cluster answers') });
});

test('a flag that is only for healing, or not for healing, is wrong usage', async () => {
  expect(await Promise.all([guard('--revive-inline-tokens'), guard('--heal', '-l', 'a=b')])).toMatchObject([
    { exitCode: 2, stderr: expect.stringContaining('--revive-inline-tokens needs --heal') },
    { exitCode: 2, stderr: expect.stringContaining('cannot be used with') },
  ]);
});

test('an empty namespace and a broken selector are wrong input', async () => {
  const options = { kubeconfig: server.kubeconfigPath, output: 'text' } as const;
  await expect(reportCommand({ ...options, namespace: '' })).rejects.toThrow(InputError);
  await expect(reportCommand({ ...options, selector: 'a in (' })).rejects.toThrow(InputError);
});

test("Cluster API's pools are not healed", async () => {
  expect(await guard('--heal')).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('only reported') });
});
