import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { NODE_VERSIONS } from '../../src/local/tools.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';

const read = (path: string) => readFileSync(join(PACKAGE_ROOT, path), 'utf8');
const manifest = JSON.parse(read('package.json'));

// Some versions of npm run `prepare` despite --ignore-scripts, and a build must not run under the other tests.
const pack = ['pack', '--dry-run', '--json', '--ignore-scripts', '--script-shell=true', '--foreground-scripts=false'];
const [{ files }] = JSON.parse((await execa('npm', pack, { cwd: PACKAGE_ROOT })).stdout);
const paths: string[] = files.map(({ path }) => path);
const modules = paths.filter((path) => path.endsWith('.js') && path !== 'dist/workflow-bundle.js');

test('the package holds what Quorate opens by path', () => {
  const wanted = [
    manifest.bin.quorate,
    'dist/workflow-bundle.js',
    'dist/src/local/hub/main.js',
    'dist/src/local/guest/init.js',
    'src/local/guest/boot.sh',
    'src/local/guest/real-kubelet/boot.sh',
    'src/local/guest/real-kubelet/bin/pod-network',
    'src/local/map-ids.sh',
    'src/local/real-kubelet/unpack-images.sh',
    'examples/cluster.yaml',
    'deploy/kustomization.yaml',
    'deploy/chart/templates/_names.tpl',
    'deploy/chart/generated/alerts.yaml',
  ];
  expect(paths).toEqual(expect.arrayContaining(wanted));
  expect(files.find(({ path }) => path === 'src/local/guest/bin/systemctl').mode & 0o111).toBe(0o111);
});

test('all that it imports is in it, or is a dependency that gets installed with it', () => {
  const imports = modules.flatMap((path) =>
    [...read(path).matchAll(/(?:^(?:import|export) (?:.* from )?|\bimport\()'([^']+)'/gm)].map(([, name]) => ({
      path,
      name,
    })),
  );
  const isThere = ({ path, name }) =>
    name.startsWith('.')
      ? paths.includes(join(path, '..', name))
      : name.replace(/^quorate\//, './') in manifest.exports ||
        name.startsWith('node:') ||
        name.match(/^(@[^/]+\/)?[^/]+/)[0] in manifest.dependencies;
  expect(imports.map(({ name }) => name)).toEqual(expect.arrayContaining(['commander', '../run.js']));
  expect(imports.filter((one) => !isThere(one))).toEqual([]);
});

test('quorate/client has all of its declarations, and loads nothing but the Temporal client', () => {
  function outside(path: string): string[] {
    expect(paths).toContain(path);
    const names = [...read(path).matchAll(/(?: from |\bimport\()['"]([^'"]+)/g)].map(([, name]) => name);
    return names.flatMap((name) => {
      if (!name.startsWith('.')) return name.startsWith('node:') ? [] : [name];
      const next = join(path, '..', name).replace(/\.js$/, path.endsWith('.d.ts') ? '.d.ts' : '.js');
      return seen.has(next) || !seen.add(next) ? [] : outside(next);
    });
  }
  const seen = new Set<string>();
  for (const entry of Object.values<string>(manifest.exports['./client']))
    expect(new Set(outside(join(entry)))).toEqual(new Set(['@temporalio/client']));
});

test('it holds no tests, sources or state', () => {
  expect(paths.filter((path) => /(^|\/)(test|simulator|\.quorate)\/|(?<!\.d)\.ts$|\.(map|log)$/.test(path))).toEqual(
    [],
  );
});

test('the releases of Node that CI installs are of the oldest minor that is accepted, and of the major in the image', () => {
  const minorOf = (version: string) => version.match(/\d+\.\d+/)[0];
  expect(minorOf(NODE_VERSIONS.oldest)).toBe(minorOf(manifest.engines.node));
  expect(read('Dockerfile')).toContain(`FROM node:${Number.parseInt(NODE_VERSIONS.lts, 10)}-`);
});
