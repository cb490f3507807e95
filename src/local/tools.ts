import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { withFileLock } from './file-lock.js';
import { findMicromamba } from './micromamba.js';
import { tied } from './tied.js';

const ETCD = 'etcd==3.4.16';
const STACK = ['temporalio-cli==1.7.0', 'kubernetes-server==1.34.3', 'kubernetes-client==1.34.3', ETCD];
export const KUBERNETES_VERSIONS = ['v1.33.4', 'v1.34.3'];

const UNFINISHED = 'unfinished-';
const LOCK_WAIT_SECONDS = 3_600;

/** No retry will bring this version of Kubernetes. */
export class UnavailableVersion extends Error {
  override name = 'UnavailableVersion';
}

/** The folder that holds temporal, etcd, etcdctl, kube-apiserver, kube-controller-manager and kubectl. */
export function stackTools(): Promise<string> {
  return installed(STACK);
}

/** The folder that holds kubeadm and the servers of a version such as `v1.34.3`, with etcd and etcdctl. */
export async function kubernetesTools(version: string): Promise<string> {
  const number = version.replace(/^v/, '');
  if (!KUBERNETES_VERSIONS.includes(`v${number}`))
    throw new UnavailableVersion(
      `local machines cannot run Kubernetes ${version}. Use ${KUBERNETES_VERSIONS.join(' or ')}.`,
    );
  return installed([`kubernetes-server==${number}`, ETCD]);
}

/** The folder that holds the version of Lua that Argo CD embeds. Only tests need it. */
export function luaTools(): Promise<string> {
  return installed(['lua==5.1.5']);
}

/** The folder that holds helm. Only tests need it. */
export function helmTools(): Promise<string> {
  return installed(['kubernetes-helm==4.2.0']);
}

/** The folder that holds buildah. Only tests need it. */
export function buildahTools(): Promise<string> {
  return installed(['buildah==1.43.0']);
}

/** The line that `engines` begins with, at the first release that conda-forge has, and the line that the image runs. */
export const NODE_VERSIONS = { oldest: '20.19.3', lts: '26.10.0' };

/** The folder that holds node and npm. Only tests need it. */
export function nodeTools(which: keyof typeof NODE_VERSIONS): Promise<string> {
  return installed([`nodejs==${NODE_VERSIONS[which]}`]);
}

/** Installs every pinned tool now, so that nothing waits for a download later. */
export async function installAllTools(): Promise<void> {
  await stackTools();
  for (const version of KUBERNETES_VERSIONS) await kubernetesTools(version);
}

async function installed(packages: string[]): Promise<string> {
  const cache = resolve(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'quorate');
  const prefix = join(cache, packages.join('_').replaceAll('==', '-'));
  if (!existsSync(prefix)) {
    await mkdir(cache, { recursive: true });
    await withFileLock(join(cache, 'install.lock'), LOCK_WAIT_SECONDS, async () => {
      if (!existsSync(prefix)) await install(packages, cache, prefix);
    });
  }
  return join(prefix, 'bin');
}

/** The folder gets its name last, so one that exists is whole. */
async function install(packages: string[], cache: string, prefix: string): Promise<void> {
  for (const name of await readdir(cache))
    if (name.startsWith(UNFINISHED)) await rm(join(cache, name), { recursive: true, force: true });
  const scratch = await mkdtemp(join(cache, UNFINISHED));
  const staged = join(scratch, 'prefix');
  const places = ['--root-prefix', join(cache, 'micromamba'), '--prefix', staged, '--relocate-prefix', prefix];
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  const command = [await findMicromamba(cache), 'create', '--yes', '--quiet', ...places, ...channel, ...packages];
  const { failed, stderr, shortMessage } = await execa(...tied(command), { reject: false });
  if (!failed) await rename(staged, prefix);
  await rm(scratch, { recursive: true, force: true });
  if (failed)
    throw new Error(
      `could not install ${packages.join(', ')} from conda-forge. Check the network and try again.\n${stderr || shortMessage}`,
    );
}
