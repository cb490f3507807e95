import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import getPort from 'get-port';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { PACKAGE_ROOT, QUORATE_BIN } from '../../src/package-root.js';
import { startRun } from '../support/deployed/run-process.js';
import { certificateFor, type Script, scriptedApi } from '../support/scripted-api.js';
import { until } from '../support/workload.js';

const { version } = JSON.parse(readFileSync(join(PACKAGE_ROOT, 'package.json'), 'utf8'));
const dir = await mkdtemp(join(tmpdir(), 'quorate-'));
afterAll(() => rmSync(dir, { recursive: true }));

const SYSTEM = '/api/v1/namespaces/kube-system';
const system = { metadata: { name: 'kube-system', uid: '0f0f0f0f-1111-2222' } };
const refuse = (response: Parameters<Script>[1], code: number, reason: string) =>
  void response.writeHead(code).end(JSON.stringify({ kind: 'Status', code, reason, message: `it is ${reason}` }));

/** An environment with this management cluster, and no Temporal at its address. */
async function envFor(cluster: object, user: object = {}) {
  const port = await getPort({ host: '127.0.0.1' });
  const KUBECONFIG = join(dir, `${port}.json`);
  const config = {
    'current-context': 'a',
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    clusters: [{ name: 'a', cluster }],
    users: [{ name: 'a', user }],
  };
  writeFileSync(KUBECONFIG, JSON.stringify(config));
  return { KUBECONFIG, HOME: dir, TEMPORAL_ADDRESS: `127.0.0.1:${port}` };
}

async function run(env: Record<string, string>, ...flags: string[]) {
  const started = await startRun([process.execPath, QUORATE_BIN, 'run', ...flags], env);
  onTestFinished(async () => void (await started.stop('SIGKILL')));
  return started;
}

test('--version prints the version of the package', async () => {
  expect((await execa(process.execPath, [QUORATE_BIN, '--version'])).stdout).toBe(version);
});

test('--version after a command is wrong usage, and no success', async () => {
  const args = [QUORATE_BIN, 'wait', 'demo', '--version', 'v1.34.3'];
  const { exitCode, stderr } = await execa(process.execPath, args, { reject: false });
  expect([exitCode, stderr]).toEqual([2, expect.stringContaining("unknown option '--version'")]);
});

test('it is alive and unready through the start of an API server, says why, and stops while Temporal is away', async () => {
  let answer: [number, string] | undefined = [503, 'ServiceUnavailable'];
  const api = await scriptedApi(({ url }, response) => {
    if (answer) return refuse(response, ...answer);
    return url === SYSTEM ? system : refuse(response, 404, 'NotFound');
  });
  const early = await run(await envFor(api.cluster));
  await early.unready(/^waiting for the management cluster: .*ServiceUnavailable/);
  expect((await early.probe('/healthz')).status).toBe(200);
  const metrics = (await early.probe('/metrics')).text.split('\n');
  expect(metrics).toContain(`quorate_build_info{version="${version}",node_version="${process.versions.node}"} 1`);
  expect(metrics).toContain('quorate_watcher_up 0');
  await until(() => expect(early.log()).toMatch(/ServiceUnavailable.*"msg":"waiting for the management cluster"/));
  expect(JSON.parse(early.log().split('\n')[0])).toMatchObject({ version, server: api.cluster.server });

  answer = [403, 'Forbidden'];
  await early.unready(/Forbidden/);
  answer = [404, 'NotFound'];
  await early.unready(/no kube-system namespace/);
  answer = undefined;
  await early.unready(/^Temporal does not answer: .*ECONNREFUSED/);
  expect(await early.stop()).toBe(0);
});

test('it stops while an API server tells it to come back much later', async () => {
  const api = await scriptedApi((_, response) => void response.writeHead(429, { 'retry-after': '100' }).end());
  const early = await run(await envFor(api.cluster));
  await until(() => expect(api.requests, early.log()).not.toEqual([]));
  expect(await early.stop()).toBe(0);
});

test("--standalone waits out a failure to read the CRDs, and ends at Cluster API's own", async () => {
  let up = false;
  const api = await scriptedApi(({ url }, response) => {
    if (url === SYSTEM) return system;
    return up ? { metadata: { name: 'theirs' } } : refuse(response, 500, 'InternalError');
  });
  const early = await run(await envFor(api.cluster), '--standalone');
  await early.unready(/InternalError/);
  up = true;
  expect(await early.exitCode()).toBe(1);
  expect(early.log()).toMatch(/^quorate: .*run without --standalone/m);
});

test('join-guard --heal finds no pools only once the API server is ready', async () => {
  let asked = 0;
  const api = await scriptedApi(({ url }, response) => {
    if (url === '/readyz') return ++asked > 1 ? {} : refuse(response, 500, 'InternalError');
    return url === SYSTEM ? system : { groups: [] };
  });
  const options = { env: await envFor(api.cluster), extendEnv: false, reject: false };
  const { exitCode, stderr } = await execa(process.execPath, [QUORATE_BIN, 'join-guard', '--heal'], options);
  expect(stderr).toMatch(/waiting for the management cluster.*\nquorate: this cluster serves no KubeOne pools/s);
  expect(exitCode).toBe(1);
});

const client = { 'client-certificate-data': btoa((await certificateFor('a')).cert) };

test.each([
  ['a malformed key', { ...client, 'client-key-data': btoa('no PEM') }, 2, 'client key is unusable'],
  ['a missing key file', { ...client, 'client-key': 'absent.key' }, 2, 'absent.key'],
  ['a missing token file', { tokenFile: 'absent.token' }, 1, 'absent.token'],
  ['a missing credential plugin', { exec: { command: './absent' } }, 1, 'absent was not found'],
])('%s ends it, although the API server is away', async (_, user, exitCode, cause) => {
  const server = `https://127.0.0.1:${await getPort({ host: '127.0.0.1' })}`;
  const wrong = await run(await envFor({ server }, user));
  expect(await wrong.exitCode()).toBe(exitCode);
  expect(wrong.log()).toMatch(new RegExp(`^quorate: .*${cause}`, 'm'));
});
