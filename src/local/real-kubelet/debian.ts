import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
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

/**
 * A folder where these packages are unpacked, with each of their dependencies that the host lacks. Nothing is
 * installed, so this needs no root and starts no service.
 */
export function debianPackages(packages = PACKAGES): Promise<string> {
  return cached(packages.join('_'), async (root, scratch) => {
    const [lists, debs] = [join(scratch, 'lists'), join(scratch, 'debs')];
    for (const folder of [root, debs, join(lists, 'partial')]) await mkdir(folder, { recursive: true });
    const ownState = ['-o', `Dir::State::Lists=${lists}`, '-o', `Dir::Cache=${scratch}`];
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
