import type { Connection } from '@temporalio/client';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Clusters } from '../../src/api/cluster.js';
import { Namespaces } from '../../src/api/core.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { asController } from '../../src/api/objects.js';
import { Attribute } from '../../src/api/temporal/standing.js';
import { QUORATE_BIN } from '../../src/package-root.js';
import { ControlPlaneClient, taskQueueOf } from '../../src/sdk/index.js';
import { type GatedStack, startGatedStack } from '../support/deployed/gated-stack.js';
import type { RunProcess } from '../support/deployed/run-process.js';
import { until } from '../support/workload.js';

// One control plane with the longest names there are, on a Temporal that fails in parts.

const KEY = { namespace: 'n'.repeat(63), name: 'p'.repeat(253) };
const [DENIED, UNAVAILABLE] = [7, 14];
const VISIBILITY = ['ListWorkflowExecutions', 'CountWorkflowExecutions'];

let site: GatedStack;
let run: RunProcess;
let client: ControlPlaneClient;
let workflowId: string;

beforeAll(async () => {
  site = await startGatedStack();
  await site.kubectl(['create', 'namespace', KEY.namespace]);
  const metadata = { namespace: KEY.namespace, name: 'edge' };
  const { apiVersion, kind } = KubeadmControlPlanes;
  const header = { apiVersion: Clusters.apiVersion, kind: Clusters.kind, metadata };
  const cluster = await site.management.create(Clusters, { ...header, spec: { paused: true } });
  const infrastructureRef = { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'LocalMachineTemplate', name: 'a' };
  const plane = await site.management.create(KubeadmControlPlanes, {
    apiVersion,
    kind,
    metadata: { ...KEY, ownerReferences: [asController(cluster)] },
    spec: { version: 'v1.34.0', machineTemplate: { spec: { infrastructureRef } }, kubeadmConfigSpec: {} },
  });
  const system = await site.management.get(Namespaces, { name: 'kube-system' });
  const taskQueue = taskQueueOf(system.metadata.uid, { all: true, namespace: KEY.namespace });
  client = new ControlPlaneClient(site.temporal, { ...KEY, uid: plane.metadata.uid, taskQueue });
  ({ workflowId } = await client.address());
});
afterAll(() => site?.stop());

const handle = () => site.temporal.workflow.getHandle(workflowId);
const attribute = async (name: string) =>
  (await handle().describe()).typedSearchAttributes.get({ name, type: 'KEYWORD' });
const remove = (name: string) =>
  (site.temporal.connection as Connection).operatorService.removeSearchAttributes({
    namespace: 'default',
    searchAttributes: [name],
  });
const pause = (paused: boolean) =>
  site.management.patch(Clusters, { namespace: KEY.namespace, name: 'edge' }, { spec: { paused } });

async function history() {
  const args = [QUORATE_BIN, 'history', KEY.name, '-n', KEY.namespace, '-o', 'json'];
  const { stdout, stderr } = await execa(process.execPath, args, { env: { ...site.env, ...site.gateway.env } });
  return { ...JSON.parse(stdout), stderr };
}

/** Resolves when the workflow has acted on it. */
async function setVersion(version: string) {
  await site.management.patch(KubeadmControlPlanes, KEY, { spec: { version } });
  await until(async () => expect(await client.standing()).toMatchObject({ version }));
}

async function afterCalls(method: string, more: number) {
  const wanted = site.gateway.count(method) + more;
  await until(() => expect(site.gateway.count(method)).toBeGreaterThanOrEqual(wanted));
}

test('a start that Temporal keeps refusing is logged as an error, with the cause', async () => {
  site.gateway.faults.set('SignalWithStartWorkflowExecution', UNAVAILABLE);
  run = await site.run([`--namespace=${KEY.namespace}`]);
  await until(() => expect(run.log()).toMatch(/"level":(50|"error").*out of order.*cannot be started or woken/));
  site.gateway.faults.clear();
});

test("the workflow's ID fits Temporal's SQL schema, and the client finds it by the name alone", async () => {
  expect(workflowId.length).toBeLessThanOrEqual(255);
  const byName = new ControlPlaneClient(site.temporal, KEY);
  await until(async () => expect(await byName.address()).toEqual(await client.address()));
  await until(async () => expect(await byName.standing()).toMatchObject({ state: 'Paused' }));
  await until(async () => expect(await attribute(Attribute.state)).toBe('Paused'));
});

test('a workflow goes on when an attribute that it sets is removed, and still sets the others', async () => {
  site.gateway.faults.set('AddSearchAttributes', DENIED);
  await remove(Attribute.version);
  await setVersion('v1.34.1');
  await pause(false);
  await until(async () => expect(await attribute(Attribute.saga)).toBe('initialize'));
  expect(run.log()).toContain(`"names":["${Attribute.version}"]`);
});

test('the next run does not inherit an attribute that was removed', async () => {
  const { runId } = await handle().describe();
  await remove(Attribute.cluster);
  await pause(true);
  await until(async () => expect((await handle().describe()).runId).not.toBe(runId));
  await until(async () => expect(await attribute(Attribute.state)).toBe('Paused'));
});

test('attributes that are back are set with no change to the control plane', async () => {
  const searchAttributes = { [Attribute.version]: 2, [Attribute.cluster]: 2 };
  const { operatorService } = site.temporal.connection as Connection;
  await operatorService.addSearchAttributes({ namespace: 'default', searchAttributes });
  await until(async () => expect(await attribute(Attribute.version)).toBe('v1.34.1'));
});

test.each([
  ['fails', UNAVAILABLE, 'v1.34.2'],
  ['hangs', 'hang', 'v1.34.3'],
] as const)('while visibility %s, Temporal is up and the attributes stay in use', async (_, fault, version) => {
  const registrations = site.gateway.count('AddSearchAttributes');
  for (const method of [...VISIBILITY, 'ListSearchAttributes']) site.gateway.faults.set(method, fault);
  await Promise.all(VISIBILITY.map((method) => afterCalls(method, 2)));
  await setVersion(version);
  expect(await attribute(Attribute.version)).toBe(version);
  expect(await run.probe('/readyz')).toEqual({ status: 200, text: 'ok' });
  expect(run.log()).not.toContain('Temporal does not answer');
  expect(run.log().split('does not list workflows')).toHaveLength(2);
  expect(site.gateway.count('AddSearchAttributes')).toBe(registrations);
});

test('without visibility, history follows the runs back, and says so', async () => {
  for (const method of VISIBILITY) site.gateway.faults.delete(method);
  const listed = await history();
  expect(listed).toMatchObject({ items: [{ saga: 'initialize', workflowId }], stderr: '' });
  for (const method of VISIBILITY) site.gateway.faults.set(method, UNAVAILABLE);
  const unlisted = await history();
  expect(unlisted.stderr).toContain('ListWorkflowExecutions is out of order');
  expect(unlisted.items).toEqual([{ ...listed.items[0], durationSeconds: expect.any(Number) }]);
});

test('without visibility, a workflow that runs is left asleep and one that has ended is started again', async () => {
  await afterCalls('DescribeWorkflowExecution', 1);
  const wakeUps = site.gateway.count('SignalWithStartWorkflowExecution');
  await afterCalls('DescribeWorkflowExecution', 1);
  expect(site.gateway.count('SignalWithStartWorkflowExecution')).toBe(wakeUps);
  await handle().terminate();
  await until(async () => expect(await client.standing()).toMatchObject({ state: 'Paused' }));
});

test('without visibility, the removal of an attribute is still noticed', async () => {
  site.gateway.faults.delete('ListSearchAttributes');
  await remove(Attribute.version);
  await setVersion('v1.34.4');
});
