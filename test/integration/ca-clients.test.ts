// Which tokens a rotation waits for and names, and which pools it rolls, with a real API server's admission, defaults and field selectors.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { olderTokenSecrets, rollWorkerPools, tokensUntil } from '../../activities/control-plane/ca/clients.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { Machines } from '../../src/api/machine.js';
import { Annotation, Label } from '../../src/api/names.js';
import { MachineDeployments } from '../../src/api/pool.js';
import { timestamp } from '../../src/objects/conditions.js';
import { installCrds } from '../../src/standalone/crds/install.js';
import { Paced, policyOf } from '../support/policy.js';
import { planOf, site } from '../support/snapshot.js';
import { kubectlFor, startTestApiServer, type TestApiServer } from '../support/stack.js';
import { machineOf, poolOf } from '../support/standalone.js';

let server: TestApiServer;
const kubectl = (args: string[], object?: object) => kubectlFor(server)(args, object && JSON.stringify(object));
const [EARLIER, LATER] = [-1, 1].map((hours) => timestamp(Date.now() + hours * 3_600_000));
const { state } = planOf(site());

beforeAll(async () => {
  server = await startTestApiServer();
  await kubectl(['create', 'serviceaccount', 'app']);
});
afterAll(() => server?.stop());

async function run(name: string, spec: object, phase = 'Running') {
  const all = { serviceAccountName: 'app', nodeName: 'worker', containers: [{ name, image: 'none' }], ...spec };
  await kubectl(['create', '-f', '-'], { apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec: all });
  await kubectl(['patch', 'pod', name, '--subresource=status', '-p', JSON.stringify({ status: { phase } })]);
}
const mounting = (expirationSeconds?: number) => ({
  volumes: [{ name: 'own', projected: { sources: [{ serviceAccountToken: { path: 'token', expirationSeconds } }] } }],
});
/** For a phase that began an hour ago. */
async function secondsAfter(replacedAt: string) {
  const until = await tokensUntil(server.client, state, {
    id: 'r',
    phase: 'sign',
    stage: 'workers',
    since: EARLIER,
    replacedAt,
  });
  return until && (until - Date.parse(replacedAt)) / 1000;
}

test('only a running Pod that may hold a token of the old key is waited for, and for a day at most', async () => {
  await run('tokenless', { automountServiceAccountToken: false });
  await run('ended', mounting(), 'Succeeded');
  await run('on-a-new-server', { ...mounting(), nodeName: state.replicas[0].node.metadata.name });
  expect(await secondsAfter(LATER)).toBe(0);
  await run('usual', { ...mounting(), automountServiceAccountToken: false });
  expect([await secondsAfter(LATER), await secondsAfter(EARLIER)]).toEqual([3600, 0]);
  await run('yearly', mounting(365 * 86_400));
  expect(await secondsAfter(LATER)).toBe(86_400);
});

test('the Secrets with an older token are named, and no others', async () => {
  const metadata = { name: 'ci', annotations: { 'kubernetes.io/service-account.name': 'app' } };
  await kubectl(['create', '-f', '-'], {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata,
    type: 'kubernetes.io/service-account-token',
  });
  await kubectl(['create', 'secret', 'generic', 'other']);
  expect(await olderTokenSecrets(server.client, LATER)).toEqual(['default/ci']);
  expect(await olderTokenSecrets(server.client, EARLIER)).toEqual([]);
});

test('a pool with an older worker is rolled now, also where a rollout is set for a later day', async () => {
  const { client } = server;
  const inHours = (hours: number) => timestamp(Date.parse(LATER) + (hours - 1) * 3_600_000);
  const [namespace, now] = ['default', inHours(3)];
  const afters = { never: undefined, before: EARLIER, since: inHours(2), later: inHours(48) };
  await installCrds(client, [KubeadmControlPlanes, Machines, MachineDeployments]);
  for (const [name, after] of Object.entries(afters)) {
    await client.create(MachineDeployments, poolOf(name, { spec: after ? { rollout: { after } } : {} }));
    const labels = { [Label.clusterName]: state.cluster.metadata.name, [Label.deploymentName]: name };
    await client.create(Machines, machineOf(name, { metadata: { labels } }));
  }
  await client.create(MachineDeployments, poolOf('empty'));
  const progress = { id: 'r', phase: 'trust', stage: 'workers', since: EARLIER, replacedAt: LATER };
  const annotations = { [Annotation.caProgress]: JSON.stringify(progress) };
  const { apiVersion, kind, spec } = new Paced(policyOf()).plane;
  const metadata = { namespace, name: 'edge', annotations };
  const plane = await client.create(KubeadmControlPlanes, { apiVersion, kind, metadata, spec });

  await rollWorkerPools({
    ports: { management: client, now: () => Date.parse(now) },
    plan: { state: { ...state, plane, now: Date.parse(now) } },
    plane,
    workload: { kube: client },
  });
  const pools = await client.list(MachineDeployments, { namespace });
  expect(Object.fromEntries(pools.map(({ metadata, spec }) => [metadata.name, spec.rollout?.after]))).toEqual({
    never: now,
    before: now,
    since: afters.since,
    later: now,
    empty: undefined,
  });
});
