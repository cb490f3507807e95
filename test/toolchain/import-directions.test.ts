import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { PACKAGE_ROOT } from '../../src/package-root.js';

const value = (from: string) => `import { x } from '${from}';\nexport const y = x;\n`;
const type = (from: string) => `import type { X } from '${from}';\nexport type Y = X;\n`;

const CP = 'src/control-plane';

const cases = [
  ['allows', 'workflows/control-plane', value('../../src/api/temporal/messages.js')],
  ['allows', 'workflows/control-plane', value('../engine/engine.js')],
  ['allows', 'workflows', value('@temporalio/workflow')],
  ['allows', 'workflows', type('../activities/machines.js')],
  ['refuses', 'workflows', value('../activities/machines.js')],
  ['refuses', 'workflows/control-plane', value('../../activities/machines.js')],
  ['refuses', 'workflows', type('../src/control-plane/plan.js')],
  ['refuses', 'workflows', value('../src/objects/step.js')],
  ['refuses', 'workflows', value('node:fs')],
  ['allows', 'src/api', value('zod')],
  ['refuses', 'src/api', value('../objects/step.js')],
  ['refuses', 'src/objects', type('../control-plane/model/model.js')],
  ['allows', `${CP}/operations`, value('../machines/add.js')],
  ['allows', `${CP}/operations/pacing`, value('./soak.js')],
  ['refuses', `${CP}/operations`, value('./rollout.js')],
  ['refuses', `${CP}/operations`, value('../order.js')],
  ['refuses', `${CP}/machines`, value('../distros/distros.js')],
  ['refuses', `${CP}/model`, "import type {\n  X,\n} from '../unit/observe/observation.js';\nexport type Y = X;\n"],
  ['refuses', `${CP}/model`, "export const y = await import('../plan.js');\n"],
  ['allows', `${CP}/model`, 'export const at = (now: number) => new Date(now);\n'],
  ['refuses', `${CP}/model`, value('../../clients/kube/client.js')],
  ['refuses', `${CP}/model`, value('node:fs/promises')],
  ['refuses', `${CP}/model`, 'export const now = Date.now();\n'],
  ['refuses', `${CP}/model`, 'export const now = new Date();\n'],
  ['refuses', `${CP}/model`, 'export const home = process.env.HOME;\n'],
  ['allows', `${CP}/read`, value('../../clients/kube/client.js')],
  ['refuses', `${CP}/read`, value('@temporalio/client')],
  ['refuses', 'src/clients/kube', value('../../control-plane/plan.js')],
  ['refuses', 'src/standalone/machine', value('../../control-plane/model/quorum.js')],
  ['refuses', 'src/standalone/machine', value('../../local/tools.js')],
  ['refuses', 'src/local', value('../../workers/serve.js')],
  ['refuses', 'src/elsewhere', value('../api/names.js')],
  ['refuses', 'activities/control-plane', value('../../src/local/tools.js')],
  ['refuses', 'workers', value('../src/cli/main.js')],
  ['refuses', 'src/cli', type('./circle.js')],
].map(([answer, folder, source], index) => ({ answer, folder, source, path: `${folder}/case-${index}.ts` }));

const dir = mkdtempSync(join(tmpdir(), 'quorate-lint-'));
let findings: string;

beforeAll(async () => {
  for (const name of ['biome.json', 'lint', '.gitignore'])
    cpSync(join(PACKAGE_ROOT, name), join(dir, name), { recursive: true });
  for (const { path, source } of cases) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), source);
  }
  writeFileSync(join(dir, 'src/cli/circle.ts'), type(`./case-${cases.length - 1}.js`).replaceAll('X', 'Z'));
  const biome = join(PACKAGE_ROOT, 'node_modules/.bin/biome');
  const run = execa({ cwd: dir, reject: false, all: true });
  const linted = await run(biome, ['lint', '--reporter=github', '--max-diagnostics=none']);
  findings = linted.all + (await run('node', [join(PACKAGE_ROOT, 'lint/imports.js')])).all;
}, 120_000);
afterAll(() => rmSync(dir, { recursive: true }));

test.each(cases)('lint $answer in $folder: $source', ({ answer, path }) => {
  expect(findings.includes(path) ? 'refuses' : 'allows').toBe(answer);
});
