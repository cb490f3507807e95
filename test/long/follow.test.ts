import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Clusters } from '../../src/api/cluster.js';
import { Namespaces } from '../../src/api/core.js';
import { Machines } from '../../src/api/machine.js';
import { MachineDeployments } from '../../src/api/pool.js';
import { stackTools } from '../../src/local/tools.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { ControlPlaneClient, taskQueueOf } from '../../src/sdk/index.js';
import { type TestCluster, VERSION } from '../support/site/cluster.js';
import { type Site, startSite } from '../support/site.js';
import { poolOf } from '../support/standalone.js';
import { until } from '../support/workload.js';

// One control plane's life, in order, as the client, the temporal CLI, `wait` and `history` see it.

const manual = await readFile(join(PACKAGE_ROOT, 'docs', 'cli.md'), 'utf8');
const [prelude, start, query, find] = [
  ...manual.split('## With the `temporal` CLI')[1].matchAll(/```sh\n(.*?)```/gs),
].map(([, commands]) => commands);

let site: Site;
let edge: TestCluster;
let byName: ControlPlaneClient;
let exact: ControlPlaneClient;

beforeAll(async () => {
  site = await startSite({ withWorker: false });
  edge = await site.cluster('edge');
  await edge.apply();
  const system = await site.management.get(Namespaces, { name: 'kube-system' });
  const taskQueue = taskQueueOf(system.metadata.uid, { standalone: true });
  byName = new ControlPlaneClient(site.temporal, edge.key);
  exact = new ControlPlaneClient(site.temporal, { ...edge.key, uid: (await edge.plane()).metadata.uid, taskQueue });
});
afterAll(() => site?.stop());

const quorate = (...args: string[]) => site.quorate([...args, '-n', 'edge']);
const running = async () =>
  (await site.workflows('WorkflowType = "controlPlane" AND ExecutionStatus = "Running"')).map((run) => run.workflowId);
const history = async () => JSON.parse((await quorate('history', 'edge', '-o', 'json')).stdout);

async function shell(commands: string) {
  const PATH = `${await stackTools()}:${process.env.PATH}`;
  const env = { ...site.env, PATH, KUBECACHEDIR: join(site.dir, 'cache'), NAMESPACE: 'edge', NAME: 'edge' };
  return (await execa('sh', ['-ec', prelude + commands], { env, timeout: 120_000 })).stdout;
}

function example(generation: number) {
  const program = join(PACKAGE_ROOT, 'examples', 'await-settled.js');
  return execa(process.execPath, [program, 'edge', 'edge', String(generation)], { env: site.env, reject: false });
}

test('a workflow that does not exist is waited for, until a timeout or a signal', async () => {
  await expect(byName.standing()).rejects.toMatchObject({ code: 'NotRunning' });
  await expect(byName.wake()).rejects.toMatchObject({ code: 'NotRunning' });
  await expect(exact.settled(1, { timeoutMs: 200 })).rejects.toMatchObject({ code: 'Timeout' });
  const stop = new AbortController();
  const waiting = byName.settled(1, { signal: stop.signal });
  stop.abort(new Error('enough'));
  await expect(waiting).rejects.toThrow('enough');
});

test('what is no name reaches no query', async () => {
  for (const name of ['edge" OR WorkflowId != "', 'edge\\', 'ed%', 'edge/', ''])
    expect(() => new ControlPlaneClient(site.temporal, { namespace: 'edge', name })).toThrow(/is not a name/);
  expect(await quorate('history', 'edge" OR WorkflowId != "')).toMatchObject({ exitCode: 2 });
});

test('the temporal CLI and the client each start the workflow that the worker then runs', async () => {
  const settled = byName.settled(1);
  const { workflowId } = await exact.address();
  const handle = site.temporal.workflow.getHandle(workflowId);
  const input = async () =>
    JSON.parse(
      String((await handle.fetchHistory()).events[0].workflowExecutionStartedEventAttributes.input.payloads[0].data),
    );
  await shell(start);
  const given = await input();
  expect(given).toEqual({ ...edge.key, uid: (await edge.plane()).metadata.uid });
  await handle.terminate();
  await expect(exact.standing()).rejects.toMatchObject({ code: 'NotRunning' });
  await exact.wake();
  expect((await handle.describe()).status.name).toBe('RUNNING');
  expect(await input()).toEqual(given);

  await site.startWorker();
  expect(await settled).toMatchObject({ generation: 1, state: 'Settled', serving: true, etcd: { voters: 1 } });
  const [answer, found] = await Promise.all([shell(query), until(() => shell(`${find.trim()} | grep Running`))]);
  expect(JSON.parse(answer).queryResult).toMatchObject([{ generation: 1, state: 'Settled' }]);
  expect(found).toContain(workflowId);
  await until(async () => expect(await running()).toEqual([workflowId]));
  expect(await byName.address()).toEqual(await exact.address());
});

test('a wait fails on a control plane that is blocked, and says why', async () => {
  await edge.edit({ version: 'v1.36.0' });
  const [failure, command] = await Promise.all([
    byName.settled(2).catch((error) => error),
    quorate('wait', 'edge', '-o', 'json'),
  ]);
  expect(failure).toMatchObject({ code: 'Blocked', standing: { generation: 2, saga: 'rollout' } });
  expect(failure.message).toContain('v1.36.0');
  expect(JSON.parse(command.stdout)).toMatchObject({ outcome: 'blocked', generation: 2, state: 'Blocked' });
  expect(command).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('v1.36.0') });
});

test('an operation that is paused has not ended', async () => {
  await site.management.patch(Clusters, edge.key, { spec: { paused: true } });
  await until(async () => expect(await byName.standing()).toMatchObject({ state: 'Paused' }));
  await until(async () => expect((await history()).items.at(-1)).toMatchObject({ saga: 'rollout', outcome: 'paused' }));
  await site.management.patch(Clusters, edge.key, { spec: { paused: false } });
  await until(async () => expect(await byName.standing()).toMatchObject({ state: 'Blocked' }));
});

test('a wait for the edit that mends it outlasts the worker, and ends only with the rollout', async () => {
  const [old] = await edge.machineNames();
  const heard = [];
  const settled = byName.settled(3, { onProgress: ({ generation, state }) => heard.push(`${generation} ${state}`) });
  const machinesThen = settled.then(() => edge.machineNames());
  await until(() => expect(heard).toContain('2 Blocked'));
  await site.killWorker();
  await edge.edit({ version: VERSION, kubeadmConfigSpec: { preKubeadmCommands: ['true'] } });
  const waiting = quorate('wait', 'edge');
  const waits = Promise.all([waiting, example(3)]);
  await once(waiting.stdout, 'data');
  const late = await quorate('wait', 'edge', '--timeout', '1ms');
  expect(late).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('generation 3 has not been observed') });
  await site.startWorker();

  const [command, program] = await waits;
  expect(command.exitCode).toBe(0);
  expect(command.stdout).toMatch(
    /Pending.*RollingOut.*Settled\nKubeadmControlPlane edge\/edge has settled at generation 3\.$/s,
  );
  expect(program).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining(`edge runs ${VERSION}, and can lose 0 of 1`),
  });
  expect(await machinesThen).toEqual([expect.not.stringMatching(old)]);
  expect(heard.at(-1)).toBe('3 Settled');
});

test('a wait does not end from the first failed read of an outage until the cluster is back', async () => {
  edge.workload.api.cut();
  await until(async () => expect((await edge.condition('Settled')).status).toBe('Unknown'));
  const early = await quorate('wait', 'edge', '--timeout', '1ms');
  expect(early).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('Waiting (Unreachable)') });
  await until(async () => expect(await exact.standing()).toMatchObject({ state: 'Waiting', reason: 'Unreachable' }));
  edge.workload.api.restore();
  expect(await quorate('wait', 'edge')).toMatchObject({ exitCode: 0 });
});

test('a wait does not end on a status from before a Machine was marked', async () => {
  const [name] = await edge.machineNames();
  const key = { namespace: 'edge', name };
  const { status } = await site.management.get(Machines, key);
  const setConditions = (conditions) =>
    site.kubectl([
      'patch',
      'machine',
      name,
      '-n',
      'edge',
      '--subresource=status',
      '--type=merge',
      '-p',
      JSON.stringify({ status: { conditions } }),
    ]);
  await site.killWorker();
  const mark = { type: 'OwnerRemediated', status: 'False', reason: 'Waiting', message: '' };
  await setConditions([...status.conditions, { ...mark, lastTransitionTime: '2026-01-01T00:00:00Z' }]);
  const early = await quorate('wait', 'edge', '--timeout', '1ms');
  expect(early).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(`${name} has failed its health check`) });

  // The control plane itself never changes.
  const waiting = quorate('wait', 'edge');
  await once(waiting.stdout, 'data');
  await setConditions(status.conditions);
  expect(await waiting).toMatchObject({ exitCode: 0 });
  await site.startWorker();
});

test('a pool is waited for by its name, and on request through a block', async () => {
  const metadata = { namespace: 'edge', name: 'web' };
  await site.management.create(MachineDeployments, poolOf('web', { metadata, spec: { replicas: 1 } }));
  const command = quorate('wait', 'web', '--while-blocked');
  let progress = '';
  command.stdout.on('data', (text) => {
    progress += text;
  });
  await until(() => expect(progress).toContain('Blocked (TemplateMissing)'));
  await site.management.patch(MachineDeployments, metadata, { spec: { replicas: 0 } });
  expect(await command).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('edge/web has settled') });
});

test('namesakes stay out of the history, and an earlier object is set apart', async () => {
  const { taskQueue, uid } = await exact.address();
  const earlier = randomUUID();
  const others = [
    `edge/edge/${earlier}@${taskQueue}`,
    `edge/edge/${randomUUID()}@${taskQueueOf(randomUUID())}`,
    `edge/edge-2/${randomUUID()}@${taskQueue}`,
    `other/edge/${randomUUID()}@${taskQueue}`,
  ].map((id) => `controlPlane/${id}`);
  const operation = { saga: 'adoption', cause: '\u001b[2J', generation: 7, startedAt: '2020-01-01T00:00:00.000Z' };
  for (const workflowId of others)
    await site.temporal.workflow.start('controlPlane', {
      workflowId,
      taskQueue: 'unserved',
      memo: { opening: 'idle', operation },
    });
  await site.temporal.workflow.getHandle(others[0]).terminate();
  await until(async () =>
    expect((await running()).sort()).toEqual([...others.slice(1), (await exact.address()).workflowId].sort()),
  );
  await expect(byName.standing()).rejects.toMatchObject({ code: 'Ambiguous' });

  const [{ items, retentionSeconds }, { stdout }] = await Promise.all([history(), quorate('history', 'edge')]);
  // The last moments of the old Machine may be seen as a scale-down.
  expect(items.filter(({ saga }, at) => at < 3 || saga !== 'scaleDown')).toMatchObject([
    { saga: 'adoption', outcome: 'terminated', uid: earlier, earlierObject: true },
    { saga: 'initialize', outcome: 'done', cause: `a new cluster of ${VERSION}`, uid, earlierObject: false },
    { saga: 'rollout', outcome: 'done', cause: expect.stringContaining('spec.version is now v1.36.0'), generation: 2 },
  ]);
  expect(items[2].runIds.length).toBeGreaterThan(1);
  expect(retentionSeconds).toBe(86_400);
  expect(stdout).toMatch(/^An earlier control plane.*adoption.*The current one:.*initialize.*rollout.*for 1d after/s);
  expect(stdout).not.toContain('\u001b');
});

test('a control plane that is deleted is gone to a wait, and keeps its history', async () => {
  const failure = exact.settled(4).catch((error) => error);
  const command = quorate('wait', 'edge', '--generation', '4');
  await once(command.stdout, 'data');
  await edge.delete();
  expect(await failure).toMatchObject({ code: 'Gone' });
  expect(await command).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('was deleted') });
  await until(async () =>
    expect((await history()).items.at(-1)).toMatchObject({ saga: 'deletion', outcome: 'done', earlierObject: true }),
  );
});

test('while Temporal is down, history says so, and a wait goes on until it answers', async () => {
  await site.killWorker();
  // With no retries of its own, so that the outage reaches the library.
  const connection = Connection.lazy({ address: site.env.TEMPORAL_ADDRESS, interceptors: [] });
  onTestFinished(() => connection.close());
  const plane = new ControlPlaneClient(new Client({ connection }), await exact.address());
  let failure: Promise<unknown>;
  await site.withoutTemporal(async () => {
    failure = plane.settled(4).catch((error) => error);
    const { exitCode, stderr } = await quorate('history', 'edge');
    expect(exitCode).toBe(1);
    expect(stderr).toContain(`cannot read the history from Temporal at ${site.env.TEMPORAL_ADDRESS}`);
  });
  expect(await failure).toMatchObject({ code: 'Gone' });
});
