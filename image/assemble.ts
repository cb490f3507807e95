// Copies what Quorate loads at run time from a built checkout into a new folder, which becomes the image's /app.
import { cp, mkdir, readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join, relative } from 'node:path';
import { glob } from 'tinyglobby';
import { PACKAGE_ROOT } from '../src/package-root.js';

interface LockedPackage {
  dependencies?: Record<string, string>;
  peerDependencies?: Record<string, string>;
  peerDependenciesMeta?: Record<string, { optional?: boolean }>;
}

/** Temporal's worker loads these only to bundle workflows, which the build has done. */
const BUNDLER = ['webpack', '@swc/core', 'swc-loader', 'source-map-loader', 'memfs', 'unionfs'];
const BRIDGE = 'node_modules/@temporalio/core-bridge';
const OWN = [
  'package.json',
  'LICENSE',
  'bin/*',
  'dist/workflow-bundle.js',
  'dist/{activities,src,workers,workflows}/**/*.js',
];
const NEVER_LOADED = [
  '**/*.{map,ts,mts,cts}',
  '**/{README,CHANGELOG}.md',
  // Rust sources, and the binary of every platform.
  `${BRIDGE}/{sdk-core,src,bridge-macros,releases}/**`,
  // Builds for browsers.
  'node_modules/rxjs/dist/{bundles,esm,esm5}/**',
  // Packages' own tests, and a second API over the same generated client.
  'node_modules/{bintrees,pino}/test/**',
  'node_modules/@kubernetes/client-node/dist/gen/types/PromiseAPI.js',
];

const [destination] = process.argv.slice(2);
if (!destination) throw new Error('usage: assemble.js NEW-FOLDER');

const lock: { packages: Record<string, LockedPackage> } = JSON.parse(
  await readFile(join(PACKAGE_ROOT, 'package-lock.json'), 'utf8'),
);

/** The folder in which Node finds `name` from the package in `from`. */
function folderOf(name: string, from: string): string {
  const folder = join(from, 'node_modules', name);
  if (folder in lock.packages) return folder;
  if (from === '.') throw new Error(`${name} is not in package-lock.json`);
  return folderOf(name, dirname(from));
}

/** The folders of the packages that Quorate requires, directly or not. Optional ones serve other runtimes. */
function requiredPackages(): string[] {
  const folders = new Set(['']);
  for (const folder of folders) {
    const { dependencies, peerDependencies = {}, peerDependenciesMeta } = lock.packages[folder] ?? {};
    const peers = Object.keys(peerDependencies).filter((name) => !peerDependenciesMeta?.[name]?.optional);
    for (const name of [...Object.keys(dependencies ?? {}), ...peers]) {
      const bundles = folder === 'node_modules/@temporalio/worker' && BUNDLER.includes(name);
      if (!bundles && !name.startsWith('@types/')) folders.add(folderOf(name, folder));
    }
  }
  return [...folders].filter(Boolean);
}

const files = await glob(OWN, { cwd: PACKAGE_ROOT });
for (const folder of requiredPackages())
  files.push(
    ...(await glob(`${folder}/**`, { cwd: PACKAGE_ROOT, ignore: [...NEVER_LOADED, `${folder}/node_modules/**`] })),
  );
const bridge: { getPrebuiltPath(): string } = createRequire(import.meta.url)(join(PACKAGE_ROOT, BRIDGE, 'common.js'));
files.push(relative(PACKAGE_ROOT, bridge.getPrebuiltPath()));

await mkdir(destination);
for (const file of files) await cp(join(PACKAGE_ROOT, file), join(destination, file));
