import { writeFile } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import getPort from 'get-port';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { refOf } from '../../src/api/objects.js';
import { conditionOf } from '../../src/objects/conditions.js';
import { API_KEY, type GatedStack, startGatedStack } from '../support/deployed/gated-stack.js';
import type { RunProcess } from '../support/deployed/run-process.js';
import { until } from '../support/workload.js';

// The tests follow one watcher and one worker for namespace `ours`, which reach Temporal only through the gateway.

const PERMISSION_DENIED = 7;

let site: GatedStack;
let watcher: RunProcess;
let worker: RunProcess;

beforeAll(async () => {
  site = await startGatedStack();
  for (const namespace of ['ours', 'theirs']) {
    await site.kubectl(['create', 'namespace', namespace]);
    const { apiVersion, kind } = KubeadmControlPlanes;
    const infrastructureRef = { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'LocalMachineTemplate', name: 'a' };
    const spec = { version: 'v1.34.3', machineTemplate: { spec: { infrastructureRef } }, kubeadmConfigSpec: {} };
    await site.management.create(KubeadmControlPlanes, { apiVersion, kind, metadata: { namespace, name: 'a' }, spec });
  }
});
afterAll(() => site?.stop());

async function plane(namespace: string) {
  const found = await site.management.get(KubeadmControlPlanes, { namespace, name: 'a' });
  if (!found) throw new Error(`${namespace} has no control plane`);
  return found;
}

const outage = async () => conditionOf(await plane('ours'), 'TemporalUnavailable');

async function onlyWorkflow() {
  const found = [];
  for await (const one of site.temporal.workflow.list({ query: 'ExecutionStatus = "Running"' })) found.push(one);
  expect(found).toHaveLength(1);
  const [{ workflowId = '', taskQueue = '' } = {}] = found;
  const { events } = await site.temporal.workflow.getHandle(workflowId).fetchHistory();
  return { workflowId, taskQueue, events: events ?? [] };
}

test('a watcher alone starts the workflows of its namespace, on a queue of their own, and runs none', async () => {
  watcher = await site.run(['--only=watcher', '--namespace=ours', '--remote-connection-grace-period=1s']);
  await watcher.ready();
  const target = { context: 'management-admin@management', server: site.management.transport.server };
  expect(JSON.parse(watcher.log().split('\n')[0])).toMatchObject(target);
  const { workflowId, taskQueue, events } = await until(onlyWorkflow);
  expect(taskQueue).toMatch(/^quorate-all@[0-9a-f-]+\/ours$/);
  expect(workflowId).toBe(`controlPlane/ours/a/${(await plane('ours')).metadata.uid}@${taskQueue}`);
  expect(events.filter((event) => event.workflowTaskStartedEventAttributes)).toEqual([]);
});

test('a worker alone runs them', async () => {
  worker = await site.run(['--only=worker', '--namespace=ours']);
  await worker.ready();
  await until(async () => expect((await plane('ours')).status?.observedGeneration).toBe(1));
  expect((await plane('theirs')).status).toBeUndefined();
  const timed = /^quorate_step_duration_seconds_count{step="observe",outcome="done"} [1-9]/m;
  await until(async () => expect((await worker.probe('/metrics')).text).toMatch(timed));
  for (const one of [watcher, worker]) expect((await one.probe('/metrics')).text).toContain('\nquorate_temporal_up 1');
});

test('a worker refuses a workflow that somebody started for another namespace', async () => {
  const before = await plane('theirs');
  const { taskQueue } = await onlyWorkflow();
  const start = { workflowId: 'stray', taskQueue, args: [refOf(before)] };
  const stray = await site.temporal.workflow.start('controlPlane', start);
  await until(async () => expect(JSON.stringify(await stray.fetchHistory())).toContain('serves only namespace ours'));
  await stray.terminate();
  const logged = new RegExp(
    `"stray","runId":"${stray.firstExecutionRunId}","namespace":"theirs","name":"a".*step failed`,
  );
  await until(() => expect(worker.log()).toMatch(logged));
  expect(await plane('theirs')).toEqual(before);
});

test('without Temporal both are alive but unready, and afterwards the worker has its workflows look again', async () => {
  site.gateway.close();
  for (const one of [watcher, worker]) {
    const unready = { status: 503, text: expect.stringContaining('Temporal does not answer') };
    await until(async () => expect(await one.probe('/readyz')).toEqual(unready));
    expect((await one.probe('/healthz')).status).toBe(200);
    expect((await one.probe('/metrics')).text).toContain('\nquorate_temporal_up 0');
  }
  const said = { status: 'True', message: expect.stringMatching(/since \d{4}-.*nothing is being repaired/) };
  await until(async () => expect(await outage()).toMatchObject(said));
  expect((await plane('theirs')).status).toBeUndefined();
  expect(await watcher.stop()).toBe(0);

  await site.gateway.reopen();
  await worker.ready();
  // Temporal keeps a signal out of the history while a workflow task is open, as one that the outage cut short is.
  await until(async () => {
    const signallers = (await onlyWorkflow()).events.map((e) => e.workflowExecutionSignaledEventAttributes?.identity);
    expect(signallers).toContainEqual(expect.stringMatching(`^${worker.pid}@`));
  });
});

test('another watcher takes back what the one before it said of the outage', async () => {
  expect(await outage()).toBeDefined();
  const successor = await site.run(['--only=watcher', '--namespace=ours']);
  await until(async () => expect(await outage()).toBeUndefined());
  expect(conditionOf(await plane('ours'), 'Waiting')?.status).toBe('True');
  expect(await successor.stop()).toBe(0);
});

test('a watcher ends the workflow of a control plane that went while none ran', async () => {
  const { apiVersion, kind, spec } = await plane('ours');
  const key = { namespace: 'ours', name: 'b' };
  const first = await site.run(['--only=watcher', '--namespace=ours']);
  const made = await site.management.create(KubeadmControlPlanes, { apiVersion, kind, metadata: key, spec });
  await until(async () =>
    expect((await site.management.get(KubeadmControlPlanes, key)).metadata.finalizers).toHaveLength(1),
  );
  expect(await first.stop()).toBe(0);
  const query = `WorkflowId STARTS_WITH "controlPlane/ours/b/${made.metadata.uid}"`;
  const statuses = async () => {
    const found = [];
    for await (const { status } of site.temporal.workflow.list({ query })) found.push(status.name);
    return found;
  };
  // Its first timer is short, and would end it too.
  await until(async () => {
    const { workflowId } = (await site.temporal.workflow.list({ query })[Symbol.asyncIterator]().next()).value;
    const { events } = await site.temporal.workflow.getHandle(workflowId).fetchHistory();
    expect(Number(events.at(-1).timerStartedEventAttributes.startToFireTimeout.seconds)).toBeGreaterThan(300);
  });
  await site.management.patch(KubeadmControlPlanes, key, { metadata: { finalizers: null } });
  await site.management.delete(KubeadmControlPlanes, key);

  const second = await site.run(['--only=watcher', '--namespace=ours']);
  await second.ready();
  await until(async () => expect(await statuses()).not.toContain('RUNNING'));
  expect(await second.stop()).toBe(0);
});

test('the worker stops on SIGTERM, and no log holds the key', async () => {
  expect(await worker.stop()).toBe(0);
  for (const one of [watcher, worker]) {
    expect(one.log()).toContain('"msg":"stopping"');
    expect(one.log()).not.toContain(API_KEY);
  }
});

test('a process that starts before the API server and Temporal waits for each in turn, and then works', async () => {
  site.gateway.close();
  const port = await getPort({ host: '127.0.0.1' });
  const config = JSON.parse(await site.kubectl(['config', 'view', '--raw', '-o', 'json']));
  config.clusters[0].cluster.server = `https://127.0.0.1:${port}`;
  const KUBECONFIG = join(site.dir, 'early.json');
  await writeFile(KUBECONFIG, JSON.stringify(config));
  const early = await site.run(['--namespace=theirs', '--remote-connection-grace-period=1s'], { KUBECONFIG });
  await early.unready(/^waiting for the management cluster: .*ECONNREFUSED/);

  const behind = new URL(site.management.transport.server);
  const relay = createServer((socket) =>
    pipeline(socket, connect(Number(behind.port), behind.hostname), socket, () => {}),
  );
  onTestFinished(() => void relay.close());
  relay.listen(port, '127.0.0.1');
  await early.unready(/^Temporal does not answer: .*ECONNREFUSED/);
  await until(() => expect(early.log()).toMatch(/ECONNREFUSED.*"msg":"Temporal does not answer"/));
  const said = async () => conditionOf(await plane('theirs'), 'TemporalUnavailable')?.status;
  await until(async () => expect(await said()).toBe('True'));

  // The first ping passes, and the worker's connection does not.
  site.gateway.faults.set('GetSystemInfo', PERMISSION_DENIED);
  await site.gateway.reopen();
  await early.unready(/the worker cannot start yet: .*GetSystemInfo is out of order/);
  site.gateway.faults.clear();
  await early.ready();
  await until(async () => expect((await plane('theirs')).status?.observedGeneration).toBe(1));
  await until(async () => expect(await said()).toBeUndefined());
  expect(await early.stop()).toBe(0);
});
