import { existsSync } from 'node:fs';
import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { execa } from 'execa';
import { cached } from '../cache.js';
import { tied } from '../tied.js';

const PACKAGES = [
  'containerd',
  'runc',
  'containernetworking-plugins',
  'nftables',
  'keepalived',
  'curl',
  'busybox-static',
];
const HOOKS = ['Pre-Invoke', 'Post-Invoke', 'Post-Invoke-Success', 'Post-Invoke-Stats'];

/**
 * A folder where these packages are unpacked, with each of their dependencies that the host lacks. Nothing is
 * installed, so this needs no root and starts no service.
 */
export function debianPackages(packages = PACKAGES): Promise<string> {
  return cached(packages.join('_'), async (root, scratch) => {
    const [lists, debs] = [join(scratch, 'lists'), join(scratch, 'debs')];
    for (const folder of [root, debs, join(lists, 'partial')]) await mkdir(folder, { recursive: true });
    // The host's hooks would act on the host's own state.
    const noHooks = join(scratch, 'apt.conf');
    await writeFile(noHooks, HOOKS.map((hook) => `#clear APT::Update::${hook};\n`).join(''));
    const ownState = ['-c', noHooks, '-o', `Dir::State::Lists=${lists}`, '-o', `Dir::Cache=${scratch}`];
    const run = async (...command: string[]): Promise<string> => {
      const { failed, stdout, stderr, shortMessage } = await execa(...tied(command), {
        cwd: debs,
        env: { LC_ALL: 'C' },
        reject: false,
      });
      if (!failed) return stdout;
      throw new Error(
        `could not download ${packages.join(', ')} with apt. Check the network and try again.\n${stderr || shortMessage}`,
      );
    };

    await run('apt-get', ...ownState, 'update');
    const plan = await run('apt-get', ...ownState, 'install', '--simulate', '--no-install-recommends', ...packages);
    const lacking = [...plan.matchAll(/^Inst (\S+)/gm)].flatMap(([, name]) => name ?? []);
    await run('apt-get', ...ownState, 'download', ...new Set([...packages, ...lacking]));
    for (const deb of await readdir(debs)) await run('dpkg-deb', '--extract', deb, root);
  });
}

/** The LD_LIBRARY_PATH for programs of the unpacked packages. */
export async function libraryPath(debian: string): Promise<string> {
  const parents = ['lib', 'usr/lib'].map((name) => join(debian, name)).filter((path) => existsSync(path));
  const children = await Promise.all(
    parents.map(async (path) => (await readdir(path)).map((name) => join(path, name))),
  );
  return children
    .flat()
    .filter((path) => basename(path).includes('-linux-'))
    .join(':');
}
