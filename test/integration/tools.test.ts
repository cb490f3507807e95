import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { findMicromamba } from '../../src/local/micromamba.js';
import { kubernetesTools, stackTools, UnavailableVersion } from '../../src/local/tools.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { scratchDir } from '../support/stack.js';

let dir: string;
beforeEach(() => {
  dir = scratchDir();
});
afterEach(() => {
  vi.unstubAllEnvs();
  rmSync(dir, { recursive: true });
});

const output = async (bin: string, program: string, ...args: string[]) =>
  (await execa(join(bin, program), args)).stdout;

test('the pinned versions are the installed ones', async () => {
  const bin = await stackTools();
  expect(await output(bin, 'etcd', '--version')).toContain('3.4.16');
  expect(await output(bin, 'kubectl', 'version', '--client')).toContain('v1.34.3');
  for (const version of ['v1.33.4', 'v1.34.3'])
    expect(await output(await kubernetesTools(version), 'kubeadm', 'version', '-o', 'short')).toBe(version);
});

test.each(['v1.99.0', '1.34', '../..', ''])('Kubernetes %j is refused, naming what can be had', async (version) => {
  await expect(kubernetesTools(version)).rejects.toThrow(UnavailableVersion);
  await expect(kubernetesTools(version)).rejects.toThrow('Use v1.33.4 or v1.34.3');
});

describe('an install', () => {
  /** Stands for micromamba: it records the call, half fills the prefix, and then runs `rest`. */
  function installerThat(rest: string) {
    const script = `#!/bin/sh
[ "$1" = --version ] && exit
echo "$*" >> "$XDG_CACHE_HOME/calls"
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin" && cd "$2/bin" && touch first "$XDG_CACHE_HOME/begun"
${rest}
`;
    writeFileSync(join(dir, 'path', 'micromamba'), script, { mode: 0o755 });
  }
  const calls = () => readFileSync(join(dir, 'calls'), 'utf8').trim().split('\n');

  beforeEach(() => {
    mkdirSync(join(dir, 'path'));
    vi.stubEnv('PATH', `${join(dir, 'path')}:${process.env.PATH}`);
    vi.stubEnv('XDG_CACHE_HOME', dir);
  });

  test('happens once for many callers, from conda-forge alone', async () => {
    installerThat('touch last');
    const found = await Promise.all([1, 2, 3, 4].map(async () => readdirSync(await stackTools())));
    expect(found).toEqual(Array(4).fill(['first', 'last']));
    expect(calls()).toEqual([expect.stringContaining('--override-channels --channel conda-forge ')]);
  });

  test('that failed says why, and is not taken for done', async () => {
    installerThat('echo no route >&2; exit 1');
    await expect(stackTools()).rejects.toThrow(/could not install .*\nno route/);
    installerThat('touch last');
    expect(readdirSync(await stackTools())).toEqual(['first', 'last']);
  });

  test('that was killed holds nobody up, and leaves nothing', async () => {
    installerThat('exec sleep 600');
    const code = "await (await import('./dist/src/local/tools.js')).stackTools()";
    const killed = execa(process.execPath, ['--input-type=module', '-e', code], { cwd: PACKAGE_ROOT, reject: false });
    await expect.poll(() => existsSync(join(dir, 'begun')), { timeout: 60_000 }).toBe(true);
    killed.kill('SIGKILL');
    await killed;
    installerThat('touch last');
    expect(readdirSync(await stackTools())).toEqual(['first', 'last']);
    expect(readdirSync(join(dir, 'quorate')).filter((name) => name.startsWith('unfinished'))).toEqual([]);
  });
});

describe('without micromamba on PATH', () => {
  const program = '#!/bin/sh\necho pinned\n';
  const sha256 = createHash('sha256').update(program).digest('hex');
  const bodies = { '/whole': program, '/damaged': program.slice(1) };
  const server = createServer(({ url }, response) => response.writeHead(bodies[url] ? 200 : 404).end(bodies[url]));
  const release = (path: string) => ({ url: `http://127.0.0.1:${server.address().port}${path}`, sha256 });

  beforeEach(async () => {
    vi.stubEnv('PATH', dir);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return () => once(server.close(), 'close');
  });

  test('the pinned one is downloaded once', async () => {
    const path = await findMicromamba(dir, release('/whole'));
    expect((await execa(path)).stdout).toBe('pinned');
    expect(await findMicromamba(dir, release('/missing'))).toBe(path);
  });

  test.each([
    ['/damaged', /has the checksum \w+, not \w+.*Install micromamba/],
    ['/missing', /status 404.*Install micromamba/],
  ])('nothing is kept of %s', async (path, complaint) => {
    await expect(findMicromamba(dir, release(path))).rejects.toThrow(complaint);
    expect(readdirSync(dir)).toEqual([]);
  });
});
