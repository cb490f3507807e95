import { once } from 'node:events';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { QUORATE_BIN } from '../../src/package-root.js';
import { scratchDir } from '../support/stack.js';

test.each([
  ['shadow', 'SIGINT', 130],
  ['shadow', 'SIGTERM', 143],
  ['run', 'SIGTERM', 0],
])("as a container's first process, `quorate %s` ends on %s with %i", async (command, signal, exitCode) => {
  const silent = createServer((socket) => socket.on('error', () => {}).resume()).listen(0, '127.0.0.1');
  await once(silent, 'listening');
  const dir = scratchDir();
  const kubeconfig = join(dir, 'kubeconfig');
  const server = `https://127.0.0.1:${(silent.address() as AddressInfo).port}`;
  await writeFile(
    kubeconfig,
    JSON.stringify({
      'current-context': 'silent',
      contexts: [{ name: 'silent', context: { cluster: 'silent', user: 'silent' } }],
      clusters: [{ name: 'silent', cluster: { server } }],
      users: [{ name: 'silent', user: { token: 'any' } }],
    }),
  );

  const container = ['--map-root-user', '--pid', '--fork', '--kill-child'];
  // /proc is still the host's.
  const tellPid = ['sh', '-c', 'read -r pid _ </proc/self/stat && echo $pid >"$HOME/pid" && exec "$@"', 'sh'];
  const outer = execa('unshare', [...container, ...tellPid, process.execPath, QUORATE_BIN, command], {
    env: { PATH: process.env.PATH, HOME: dir, KUBECONFIG: kubeconfig },
    extendEnv: false,
    reject: false,
  });
  onTestFinished(async () => {
    outer.kill('SIGKILL');
    silent.close();
    await rm(dir, { recursive: true });
  });
  await once(silent, 'connection');
  process.kill(Number(await readFile(join(dir, 'pid'), 'utf8')), signal);
  expect((await outer).exitCode).toBe(exitCode);
});
