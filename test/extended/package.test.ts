import { existsSync } from 'node:fs';
import { copyFile, realpath, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { DevProcess } from '../../src/cli/demo/dev-process.js';
import { isSettled } from '../../src/cli/demo/progress.js';
import { Story } from '../../src/cli/demo/story.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { scratchDir } from '../support/stack.js';

async function install(dir: string, ...packages: string[]) {
  await writeFile(join(dir, 'package.json'), '{}');
  await execa('npm', ['install', '--no-audit', '--no-fund', '--prefer-offline', ...packages], { cwd: dir });
  return join(dir, 'node_modules', 'quorate');
}

async function bringsUpTheExample(dir: string, installed: string) {
  const dev = new DevProcess(join(dir, '.quorate'), join(dir, 'node_modules', '.bin', 'quorate'));
  try {
    await dev.ready();
    expect(await realpath(await dev.run('sh', '-c', 'command -v quorate'))).toBe(join(installed, 'bin', 'quorate.js'));
    await dev.run('kubectl', 'apply', '-f', join(installed, 'examples', 'cluster.yaml'));
    await new Story(dev, () => {}).follow('the control plane to come up', isSettled);
    const example = join(dir, 'await-settled.mjs');
    await copyFile(join(installed, 'examples', 'await-settled.js'), example);
    expect(await dev.run(process.execPath, example, 'default', 'demo-control-plane', '1')).toContain('can lose 1 of 3');
    const nodes = await dev.run('kubectl', '--kubeconfig', await dev.kubeconfigOf('demo'), 'get', 'nodes');
    expect(nodes.match(/ Ready /g)).toHaveLength(3);
  } finally {
    await dev.stop();
  }
  expect((await dev.ended()).exitCode).toBe(0);
}

async function typesTheClient(dir: string) {
  const program = [
    "import { Client } from '@temporalio/client';",
    "import { ControlPlaneClient, type State } from 'quorate/client';",
    "const standing = await new ControlPlaneClient(new Client(), { namespace: 'a', name: 'b' }).settled(1);",
    'export const state: State = standing.state;',
    '// @ts-expect-error',
    "standing.saga === 'upgrade';",
  ];
  await writeFile(join(dir, 'typed.mts'), program.join('\n'));
  const flags = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext'];
  await execa(join(PACKAGE_ROOT, 'node_modules', '.bin', 'tsc'), [...flags, 'typed.mts'], { cwd: dir });
}

async function project() {
  const dir = await realpath(scratchDir());
  onTestFinished(() => rm(dir, { recursive: true, force: true }), 120_000);
  return dir;
}

test('installed from npm pack, beside another version of a library, it brings up the example cluster', async () => {
  const dir = await project();
  const { stdout } = await execa('npm', ['pack', '--pack-destination', dir], { cwd: PACKAGE_ROOT });
  const installed = await install(dir, `./${stdout.split('\n').at(-1)}`, 'yaml@1.10.2');
  expect(existsSync(join(installed, 'node_modules', 'yaml'))).toBe(true);
  expect(existsSync(join(installed, 'node_modules', 'ws'))).toBe(false);
  await typesTheClient(dir);
  await bringsUpTheExample(dir, installed);
});

test('installed from a git URL of the last commit, it brings up the example cluster', async () => {
  const dir = await project();
  const { stdout: commit } = await execa('git', ['rev-parse', 'HEAD'], { cwd: PACKAGE_ROOT });
  await bringsUpTheExample(dir, await install(dir, `git+${pathToFileURL(PACKAGE_ROOT)}#${commit}`));
});
