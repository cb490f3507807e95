import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { refOf } from '../../src/api/objects.js';
import { QUORATE_BIN } from '../../src/package-root.js';
import { createAuthority } from '../../src/pki/authority.js';
import { startGateway } from '../support/deployed/gateway.js';
import { type RunProcess, startRun } from '../support/deployed/run-process.js';
import { startTestStack, type TestStack } from '../support/stack.js';
import { until } from '../support/workload.js';

// The tests follow one watcher and one worker for namespace `ours`, which reach Temporal only through the gateway.

const API_KEY = 'key-for-the-gateway';
const runs: RunProcess[] = [];
let stack: TestStack;
let gateway: Awaited<ReturnType<typeof startGateway>>;
let watcher: RunProcess;
let worker: RunProcess;

beforeAll(async () => {
  stack = await startTestStack();
  gateway = await startGateway(stack.env.TEMPORAL_ADDRESS, API_KEY);
  for (const namespace of ['ours', 'theirs']) {
    await stack.kubectl(['create', 'namespace', namespace]);
    const { apiVersion, kind } = KubeadmControlPlanes;
    const infrastructureRef = { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'LocalMachineTemplate', name: 'a' };
    const spec = { version: 'v1.34.3', machineTemplate: { spec: { infrastructureRef } }, kubeadmConfigSpec: {} };
    await stack.management.create(KubeadmControlPlanes, { apiVersion, kind, metadata: { namespace, name: 'a' }, spec });
  }
});
afterAll(async () => {
  await Promise.all(runs.map((one) => one.stop('SIGKILL')));
  gateway?.close();
  await stack?.stop();
});

async function run(flags: string[], env = {}) {
  const command = [process.execPath, QUORATE_BIN, 'run', '--all', '--log-level=debug', ...flags];
  const started = await startRun(command, { ...stack.env, ...gateway.env, ...env });
  runs.push(started);
  return started;
}

async function plane(namespace: string) {
  const found = await stack.management.get(KubeadmControlPlanes, { namespace, name: 'a' });
  if (!found) throw new Error(`${namespace} has no control plane`);
  return found;
}

async function onlyWorkflow() {
  const found = [];
  for await (const one of stack.temporal.workflow.list({ query: 'ExecutionStatus = "Running"' })) found.push(one);
  expect(found).toHaveLength(1);
  const [{ workflowId = '', taskQueue = '' } = {}] = found;
  const { events } = await stack.temporal.workflow.getHandle(workflowId).fetchHistory();
  return { workflowId, taskQueue, events: events ?? [] };
}

test('a watcher alone starts the workflows of its namespace, on a queue of their own, and runs none', async () => {
  watcher = await run(['--only=watcher', '--namespace=ours']);
  await watcher.ready();
  const { workflowId, taskQueue, events } = await until(onlyWorkflow);
  expect(taskQueue).toMatch(/^quorate-all@[0-9a-f-]+\/ours$/);
  expect(workflowId).toBe(`controlPlane/ours/a/${(await plane('ours')).metadata.uid}@${taskQueue}`);
  expect(events.filter((event) => event.workflowTaskStartedEventAttributes)).toEqual([]);
});

test('a worker alone runs them', async () => {
  worker = await run(['--only=worker', '--namespace=ours']);
  await worker.ready();
  await until(async () => expect((await plane('ours')).status?.observedGeneration).toBe(1));
  expect((await plane('theirs')).status).toBeUndefined();
});

test('a worker refuses a workflow that somebody started for another namespace', async () => {
  const before = await plane('theirs');
  const { taskQueue } = await onlyWorkflow();
  const start = { workflowId: 'stray', taskQueue, args: [refOf(before)] };
  const stray = await stack.temporal.workflow.start('controlPlane', start);
  await until(async () => expect(JSON.stringify(await stray.fetchHistory())).toContain('serves only namespace ours'));
  await stray.terminate();
  expect(await plane('theirs')).toEqual(before);
});

test('without Temporal both are alive but unready, and afterwards the worker has its workflows look again', async () => {
  gateway.close();
  for (const one of [watcher, worker]) {
    const unready = { status: 503, text: expect.stringContaining('Temporal does not answer') };
    await until(async () => expect(await one.probe('/readyz')).toEqual(unready));
    expect((await one.probe('/healthz')).status).toBe(200);
  }
  expect(await watcher.stop()).toBe(0);

  await gateway.reopen();
  await worker.ready();
  const signallers = (await until(onlyWorkflow)).events.map(
    (e) => e.workflowExecutionSignaledEventAttributes?.identity,
  );
  expect(signallers).toContainEqual(expect.stringMatching(`^${worker.pid}@`));
});

test('a health port that is taken ends the command', async () => {
  const command = ['sh', '-c', `exec "$0" "$@" --health-port=${worker.port}`, process.execPath, QUORATE_BIN, 'run'];
  const second = await startRun([...command, '--only=watcher', '--namespace=default'], stack.env);
  expect(await second.exitCode()).toBe(1);
  expect(second.log()).toContain('address already in use');
});

test('the worker stops on SIGTERM, and no log holds the key', async () => {
  expect(await worker.stop()).toBe(0);
  for (const one of [watcher, worker]) {
    expect(one.log()).toContain('"msg":"stopping"');
    expect(one.log()).not.toContain(API_KEY);
  }
});

test('a wrong key or an unknown CA ends the command', async () => {
  const stranger = await createAuthority({ commonName: 'stranger', algorithm: 'ECDSA-P256' });
  const wrongKey = await run([], { TEMPORAL_API_KEY: 'another-key' });
  const wrongCa = await run([], { TEMPORAL_TLS_SERVER_CA_CERT_DATA: stranger.cert });
  expect([await wrongKey.exitCode(), await wrongCa.exitCode()]).toEqual([1, 1]);
  expect(wrongKey.log()).toMatch(/^quorate: .*unknown key/m);
  expect(wrongKey.log()).not.toContain('another-key');
  expect(wrongCa.log()).toMatch(/^quorate: .*certificate/im);
});

test('a watcher is unready while its Temporal namespace is missing, or it may not list what it follows', async () => {
  const config = JSON.parse(await stack.kubectl(['config', 'view', '--raw', '-o', 'json']));
  await stack.kubectl(['create', 'serviceaccount', 'blind']);
  await stack.kubectl(['create', 'clusterrole', 'blind', '--verb=get', '--resource=namespaces']);
  await stack.kubectl([
    'create',
    'clusterrolebinding',
    'blind',
    '--clusterrole=blind',
    '--serviceaccount=default:blind',
  ]);
  config.users[0].user = { token: await stack.kubectl(['create', 'token', 'blind']) };
  const KUBECONFIG = join(stack.dir, 'blind.json');
  await writeFile(KUBECONFIG, JSON.stringify(config));

  const blind = await run(['--only=watcher', '--temporal-namespace=absent'], { KUBECONFIG });
  await until(async () => {
    const { status, text } = await blind.probe('/readyz');
    expect(status).toBe(503);
    expect(text).toMatch(/absent is not found/);
    expect(text).toMatch(/machines are not watched: .*forbidden/);
  });
});

test.each(['--namespace=', '--health-host='])('%s is refused, since it would mean all of them', async (flag) => {
  const refused = await run([flag]);
  expect(await refused.exitCode()).toBe(2);
  expect(refused.log()).toContain(flag.slice(0, -1));
});
