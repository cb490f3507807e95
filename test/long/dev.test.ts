import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { DevProcess } from '../../src/cli/demo/dev-process.js';
import { PACKAGE_ROOT, QUORATE_BIN } from '../../src/package-root.js';
import { scratchDir } from '../support/stack.js';

// These tests follow one folder through its life, in order.

const patiently = { timeout: 90_000, interval: 250 };
const root = scratchDir();
const dir = join(root, `it's a $HOME! dir`);
let dev: DevProcess;

beforeAll(async () => {
  vi.stubEnv('TEMPORAL_NAMESPACE', 'meant-for-another-server');
  dev = await new DevProcess(dir).ready();
});
afterAll(async () => {
  await dev?.stop();
  rmSync(root, { recursive: true, force: true });
});

function readProc(pid: number, file: string) {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

const commandOf = (pid: number) => readProc(pid, 'cmdline');
const alive = (pids: number[]) => pids.map(commandOf).filter(Boolean);

function descendantsOf(parent: number): number[] {
  return readdirSync('/proc')
    .map(Number)
    .filter((pid) => pid && readProc(pid, 'status').includes(`\nPPid:\t${parent}\n`))
    .flatMap((pid) => [pid, ...descendantsOf(pid)]);
}

const quorateDev = (folder: string) => execa(QUORATE_BIN, ['dev', '--dir', folder], { reject: false });
const provisioned = () =>
  dev.run('kubectl', 'get', 'localcluster', 'demo', '-o', 'jsonpath={.status.initialization.provisioned}');

test('kubectl and temporal reach the stack, in which the worker and the provider both act', async () => {
  const example = readFileSync(join(PACKAGE_ROOT, 'examples/cluster.yaml'), 'utf8').split(/^---$/m);
  // Without its Cluster, the control plane boots no machines.
  const withoutMachines = example.filter((text) => !/^kind: Cluster$/m.test(text));
  writeFileSync(join(root, 'cluster.yaml'), withoutMachines.join('---'));
  await dev.run('kubectl', 'apply', '-f', join(root, 'cluster.yaml'));
  await expect.poll(provisioned, patiently).toBe('true');
  await expect.poll(() => dev.run('kubectl', 'get', 'kcp', '-o', 'wide'), patiently).toContain('Waiting for a Cluster');
  await expect.poll(() => dev.run('temporal', 'workflow', 'list'), patiently).toContain('default/demo');
  const ui = await fetch(await dev.run('printenv', 'TEMPORAL_UI_URL'));
  expect(await ui.text()).toContain('<html');
});

test('everything listens on loopback alone', async () => {
  const pids = [dev.pid, ...descendantsOf(dev.pid)];
  const { stdout } = await execa('ss', ['--listening', '--tcp', '--udp', '--numeric', '--processes', '--no-header']);
  const ours = stdout.split('\n').filter((line) => pids.some((pid) => line.includes(`pid=${pid},`)));
  expect(new Set(ours.map((line) => line.split(/\s+/)[4].replace(/:\d+$/, '')))).toEqual(new Set(['127.0.0.1']));
});

test('a folder in use is refused, and its stack goes on', async () => {
  expect(await quorateDev(dir)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('is in use') });
  expect(await provisioned()).toBe('true');
});

test.each([
  ['cluster.yaml', 'cannot be used as a folder'],
  ['a:b', 'cannot hold a path with ":"'],
  ['a\nb', 'control character'],
])('--dir %s is refused', async (name, complaint) => {
  expect(await quorateDev(join(root, name))).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(complaint) });
});

test('a worker that dies is replaced', async () => {
  const { killed, started } = await dev.killWorker();
  expect(alive([killed, started])).toEqual([expect.stringContaining('run\0--standalone')]);
});

test('SIGINT leaves no process, and the next start goes on from the folder', async () => {
  const pids = descendantsOf(dev.pid);
  const env = readFileSync(join(dir, 'env'), 'utf8');
  const uiUrl = await dev.run('printenv', 'TEMPORAL_UI_URL');
  expect(alive(pids).length).toBeGreaterThan(5);
  expect(await dev.stop('SIGINT')).toMatchObject({ exitCode: 0, stdout: expect.stringContaining(uiUrl) });
  expect(alive(pids)).toEqual([]);
  expect(['env', 'worker.pid'].filter((name) => existsSync(join(dir, name)))).toEqual([]);

  dev = await new DevProcess(dir).ready();
  expect(readFileSync(join(dir, 'env'), 'utf8')).toBe(env);
  expect(await provisioned()).toBe('true');
});

test('SIGKILL takes the servers along, and the next start needs no cleaning up', async () => {
  const servers = descendantsOf(dev.pid).filter((pid) => /\/bin\/(etcd|kube-|temporal|quorate)/.test(commandOf(pid)));
  expect(servers).toHaveLength(5);
  await dev.stop('SIGKILL');
  await expect.poll(() => alive(servers), patiently).toEqual([]);

  dev = await new DevProcess(dir).ready();
  expect(await provisioned()).toBe('true');
});

test('a server that dies stops the rest, and is named', async () => {
  const pids = descendantsOf(dev.pid);
  process.kill(
    pids.find((pid) => commandOf(pid).includes('start-dev')),
    'SIGKILL',
  );
  expect(await dev.ended()).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('Temporal ended with SIGKILL'),
  });
  expect(alive(pids)).toEqual([]);
});
