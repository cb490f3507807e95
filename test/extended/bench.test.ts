import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { scratchDir } from '../support/stack.js';

const bench = (...flags: string[]) =>
  execa(process.execPath, [join(PACKAGE_ROOT, 'dist', 'bench', 'main.js'), ...flags], { reject: false });

test('the benchmark reports on a small fleet, which writes nothing while it is idle', async () => {
  const out = join(scratchDir(), 'bench.json');
  const run = await bench('--planes=5', '--samples=3', '--idle-seconds=15', `--out=${out}`);
  expect(run.exitCode, run.stderr).toBe(0);
  const measured = expect.toSatisfy((figure) => figure > 0);
  expect(JSON.parse(await readFile(out, 'utf8'))).toMatchObject({
    planes: 5,
    rssMb: measured,
    reactionMs: { samples: 3, p50: measured, p99: measured },
    idle: { writes: 0, historyEvents: 0, cores: measured, coresOf: { simulated: measured } },
  });
});

test('the benchmark refuses a fleet that is past its limit', async () => {
  const run = await bench('--planes=3001', `--out=${join(scratchDir(), 'bench.json')}`);
  expect(run).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('from 5 to 3000') });
});
