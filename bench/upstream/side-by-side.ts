import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { tied } from '../../src/local/tied.js';
import { stackTools } from '../../src/local/tools.js';
import { KUBEADM_PROVIDERS, upstreamFile } from './managers.js';
import { command, type Options } from './options.js';

/** The in-memory provider listens on every interface and authenticates nobody, so it gets only loopback. */
const OWN_NETWORK = [
  'unshare',
  '--user',
  '--map-root-user',
  '--net',
  'sh',
  '-ec',
  'ip link set lo up; exec "$@"',
  'sh',
];

/** `argv` holds the flags alone. A run that fails sets the exit code. */
export async function sideBySide(argv: string[]): Promise<void> {
  const program = command().parse(argv, { from: 'user' });
  const options = program.opts<Options>();
  if (!process.env.QUORATE_UPSTREAM_BIN || !KUBEADM_PROVIDERS.map(upstreamFile).every(existsSync))
    program.error(`error: set QUORATE_UPSTREAM_BIN to a folder with ${KUBEADM_PROVIDERS.join(', ')}`);
  const dir = resolve(options.dir ?? (await mkdtemp(join(tmpdir(), 'quorate-side-by-side-'))));
  await mkdir(dir, { recursive: true });
  // The provider keeps its clusters in memory, so an earlier run's objects would stand for nothing.
  if ((await readdir(dir)).length) program.error(`error: ${dir} is not empty`);
  // Nothing can be installed from in there.
  await stackTools();

  const run = [
    process.execPath,
    fileURLToPath(new URL('run.js', import.meta.url)),
    JSON.stringify({ ...options, dir }),
  ];
  const { failed } = await execa(...tied([...OWN_NETWORK, ...run]), {
    env: { PATH: `${process.env.PATH}:/usr/sbin:/sbin` },
    stdio: 'inherit',
    reject: false,
  });
  if (failed) {
    console.error(`The run failed. The logs are in ${dir}.`);
    process.exitCode = 1;
  } else if (!options.dir) await rm(dir, { recursive: true, force: true });
}
