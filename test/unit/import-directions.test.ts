import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { PACKAGE_ROOT } from '../../src/package-root.js';

const value = (from: string) => `import { x } from '${from}';\nexport const y = x;\n`;
const type = (from: string) => `import type { X } from '${from}';\nexport type Y = X;\n`;

const cases = [
  ['allows', 'workflows/sagas', value('../../src/api/messages.js')],
  ['allows', 'workflows/sagas', value('../engine.js')],
  ['allows', 'workflows', value('@temporalio/workflow')],
  ['allows', 'workflows', type('../activities/machines.js')],
  ['refuses', 'workflows', value('../activities/machines.js')],
  ['refuses', 'workflows/sagas', value('../../activities/machines.js')],
  ['refuses', 'workflows', type('../src/plan/plan.js')],
  ['refuses', 'workflows', value('node:fs')],
  ['allows', 'src/api', value('zod')],
  ['refuses', 'src/api', value('../plan/plan.js')],
  ['allows', 'src/plan', type('../observe/observation.js')],
  ['allows', 'src/plan', 'export const at = (now: number) => new Date(now);\n'],
  ['refuses', 'src/plan', value('../observe/read.js')],
  ['refuses', 'src/plan', value('../kube/client.js')],
  ['refuses', 'src/plan', value('node:fs/promises')],
  ['refuses', 'src/plan', 'export const now = Date.now();\n'],
  ['refuses', 'src/plan', 'export const now = new Date();\n'],
  ['refuses', 'src/plan', 'export const home = process.env.HOME;\n'],
  ['refuses', 'src/distros/kubeadm', value('../../etcd/client.js')],
  ['refuses', 'src/kube', value('../plan/plan.js')],
  ['refuses', 'src/observe', value('@temporalio/client')],
  ['refuses', 'src/standalone/machines', value('../../local/tools.js')],
  ['refuses', 'src/local', value('../../workers/serve.js')],
  ['refuses', 'activities/control-plane', value('../../src/local/tools.js')],
  ['refuses', 'workers', value('../src/cli/main.js')],
].map(([verdict, folder, source], index) => ({ verdict, folder, source, path: `${folder}/case-${index}.ts` }));

const dir = mkdtempSync(join(tmpdir(), 'quorate-lint-'));
let complaints: string;

beforeAll(async () => {
  for (const name of ['biome.json', 'lint', '.gitignore'])
    cpSync(join(PACKAGE_ROOT, name), join(dir, name), { recursive: true });
  for (const { path, source } of cases) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), source);
  }
  const biome = join(PACKAGE_ROOT, 'node_modules/.bin/biome');
  complaints = (
    await execa(biome, ['lint', '--reporter=github', '--max-diagnostics=none'], { cwd: dir, reject: false })
  ).stdout;
}, 120_000);
afterAll(() => rmSync(dir, { recursive: true }));

test.each(cases)('lint $verdict in $folder: $source', ({ verdict, path }) => {
  expect(complaints.includes(path) ? 'refuses' : 'allows').toBe(verdict);
});
