import { mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { execa } from 'execa';
import { afterAll, describe, expect, test } from 'vitest';
import { QUORATE_BIN } from '../../src/package-root.js';

const home = await mkdtemp(join(tmpdir(), 'quorate-'));
afterAll(() => rmSync(home, { recursive: true }));
for (const folder of ['bin', 'functions', 'lab']) mkdirSync(join(home, folder));
for (const file of ['cluster.yaml', 'label.txt']) writeFileSync(join(home, file), '');
symlinkSync(QUORATE_BIN, join(home, 'bin', 'quorate'));
const PATH = [join(home, 'bin'), dirname(process.execPath), process.env.PATH].join(delimiter);
const inHome = execa({ cwd: home, extendEnv: false, env: { PATH, HOME: home, TERM: 'xterm' } });
const lacks = async (name: string) => (await inHome({ reject: false })`${name} --version`).failed;

/** What is typed before Tab, and the last word afterwards. */
const TYPED = [
  ['takeo', 'takeover'],
  ['local cut', 'cut-off'],
  ['run --temporal-address temporal:7233 --stan', '--standalone'],
  ['status -o j', 'json'],
  ['run --only=wa', '--only=watcher'],
  ['completion f', 'fish'],
  ['check clu', 'cluster.yaml'],
  ['plan --filename=clu', '--filename=cluster.yaml'],
  ['dev --dir la', 'lab'],
  ['explain clu', 'clu'],
];
const COMPLETED = TYPED.map(([, word]) => word);
const bare = (word = '') => word.replace(/\/$/, '');

/** Types each line and Tab on a terminal, and has the shell write down what the line has become. */
async function afterTab(shell: string, setup: string) {
  const lines = TYPED.map(([typed]) => `quorate ${typed}\t\x01echo >>lines `);
  const input = [setup, ': >lines', ...lines, 'exit', ''].join('\n');
  await inHome({ input })`script --quiet --command ${shell} /dev/null`;
  const written = readFileSync(join(home, 'lines'), 'utf8').trim().split('\n');
  return written.map((line) => bare(line.split(' ').at(-1)));
}

describe.skipIf(await lacks('script'))('on a terminal', async () => {
  test.skipIf(await lacks('bash'))('bash completes', async () => {
    expect(await afterTab('bash --norc -i', 'source <(quorate completion bash)')).toEqual(COMPLETED);
  });

  test.skipIf(await lacks('zsh')).each([
    ['when sourced', 'compinit -uD; source <(quorate completion zsh)'],
    ['from fpath', 'quorate completion zsh >functions/_quorate; fpath+=(~/functions); compinit -uD'],
  ])('zsh completes %s', async (_, setup) => {
    expect(await afterTab('zsh -fi', `bindkey -e; autoload compinit; ${setup}`)).toEqual(COMPLETED);
  });
});

test.skipIf(await lacks('fish'))('fish completes', async () => {
  const asks = TYPED.map(([typed]) => `echo (complete -C 'quorate ${typed}' | cut -f1)`);
  const { stdout } = await inHome`fish -c ${['quorate completion fish | source', ...asks, 'echo end'].join('\n')}`;
  expect(stdout.split('\n').map(bare)).toEqual([...COMPLETED.slice(0, -1), '', 'end']);
});

test('another shell is wrong usage', async () => {
  const { exitCode, stderr } = await inHome({ reject: false })`quorate completion tcsh`;
  expect({ exitCode, stderr }).toEqual({ exitCode: 2, stderr: expect.stringContaining('bash, zsh, fish') });
});
