import { join } from 'node:path';
import { execa } from 'execa';
import { cached, cacheFolder } from './cache.js';
import { findMicromamba } from './micromamba.js';
import { tied } from './tied.js';

export const ETCD_VERSION = '3.4.16';
export const COREDNS_VERSION = '1.8.4';
const ETCD = `etcd==${ETCD_VERSION}`;
const STACK = ['temporalio-cli==1.7.0', 'kubernetes-server==1.34.3', 'kubernetes-client==1.34.3', ETCD];
export const KUBERNETES_VERSIONS = ['v1.33.4', 'v1.34.3'];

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

/** The folder that holds coredns. */
export function coreDnsTools(): Promise<string> {
  return installed([`coredns==${COREDNS_VERSION}`]);
}

/** The folder that holds weed. */
export function storeTools(): Promise<string> {
  return installed(['seaweedfs==4.18']);
}

/** The folder that holds age. Only tests and the benchmark need it. */
export function ageTools(): Promise<string> {
  return installed(['age==1.3.1']);
}

/** The line that `engines` begins with, at the first release that conda-forge has, and the line that the image runs. */
export const NODE_VERSIONS = { oldest: '20.19.3', lts: '26.10.0' };

/** The folder that holds node and npm. Only tests need it. */
export function nodeTools(which: keyof typeof NODE_VERSIONS): Promise<string> {
  return installed([`nodejs==${NODE_VERSIONS[which]}`]);
}

/** Installs the stack and every Kubernetes now, so that nothing waits for a download later. */
export async function installAllTools(): Promise<void> {
  await stackTools();
  await storeTools();
  for (const version of KUBERNETES_VERSIONS) await kubernetesTools(version);
}

/** The folder that holds the programs of some conda-forge packages. */
export async function installed(packages: string[]): Promise<string> {
  const name = packages.join('_').replaceAll('==', '-');
  return join(await cached(name, (staged) => install(packages, staged, join(cacheFolder(), name))), 'bin');
}

async function install(packages: string[], staged: string, prefix: string): Promise<void> {
  const cache = cacheFolder();
  const places = ['--root-prefix', join(cache, 'micromamba'), '--prefix', staged, '--relocate-prefix', prefix];
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  const command = [await findMicromamba(cache), 'create', '--yes', '--quiet', ...places, ...channel, ...packages];
  const { failed, stderr, shortMessage } = await execa(...tied(command), { reject: false });
  if (failed)
    throw new Error(
      `could not install ${packages.join(', ')} from conda-forge. Check the network and try again.\n${stderr || shortMessage}`,
    );
}
