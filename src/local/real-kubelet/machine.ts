import { chmod, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { hasProgram, onHost } from '../host.js';
import type { Hub } from '../hub.js';
import { hasIdRange, machineIds, withIdRange } from '../id-ranges.js';
import { podNetworkOf } from '../network.js';
import { debianPackages, libraryPath } from './debian.js';
import { imageStore } from './images.js';

// What `guest/real-kubelet/boot.sh` takes from its environment.

const OVERLAY_PROBE = `mount -t tmpfs tmpfs /tmp && cd /tmp && mkdir a b c d &&
  mount -t overlay -o userxattr,lowerdir=a,upperdir=b,workdir=c overlay d`;
const NAT_PROBE = 'table ip probe { chain out { type nat hook postrouting priority 100; masquerade; }; }';

/** Throws, saying what is missing and what to do, unless this host can run a real kubelet. */
export async function realKubeletSoftware(version: string): Promise<Record<string, string>> {
  for (const program of ['apt-get', 'dpkg-deb'])
    if (!(await hasProgram(program)))
      throw new Error(
        `a real kubelet gets containerd from the host's packages, and this host has no ${program}. ` +
          'Use Debian or Ubuntu, in a virtual machine or a privileged container if need be.',
      );
  const rootOfNamespaces = [...(await withIdRange()), 'unshare', '--mount', '--net'];
  const probe = async (need: string, advice: string, ...command: string[]): Promise<void> => {
    const { failed, stderr } = await onHost('env', [...rootOfNamespaces, ...command], { reject: false });
    if (failed) throw new Error(`${need} (${stderr}). ${advice}`);
  };
  await probe(
    'containerd needs overlayfs in a user namespace',
    'Use Linux 5.11 or later, and run `sudo modprobe overlay`.',
    ...['sh', '-c', OVERLAY_PROBE],
  );
  const debian = await debianPackages();
  await probe(
    'pods need NAT by nftables',
    'Run `sudo modprobe -a nf_tables nft_chain_nat nft_nat nft_masq`.',
    ...['env', `LD_LIBRARY_PATH=${await libraryPath(debian)}`, join(debian, 'usr/sbin/nft'), NAT_PROBE],
  );
  return { DEBIAN: debian, IMAGE_STORE: await imageStore(version) };
}

export async function realKubeletSettings(dir: string, hub: Hub, address: string): Promise<Record<string, string>> {
  if (!hasIdRange(hub.daemon.pid()))
    throw new Error("the cluster's network started before this user had a range of IDs. Restart quorate dev.");
  const { root, map } = machineIds();
  return {
    KUBELET: 'Real',
    MACHINE_ROOT: String(root),
    ID_MAP: map,
    POD_NETWORK: podNetworkOf(address),
    USER_IMAGES: await userImagesIn(dir),
  };
}

/** The folder whose OCI archives every machine with a real kubelet imports. */
export async function userImagesIn(dir: string): Promise<string> {
  const folder = join(dir, 'images');
  await mkdir(folder, { recursive: true });
  await chmod(folder, 0o755);
  return folder;
}
