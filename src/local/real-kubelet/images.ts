import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { chmod, copyFile, mkdir, rm, symlink, writeFile } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { withPrefix } from '../../objects/versions.js';
import { PACKAGE_ROOT } from '../../package-root.js';
import { cached, cacheFolder } from '../cache.js';
import { PAUSE_IMAGE } from '../guest/seed.js';
import { onHost } from '../host.js';
import { machineIds, withIdRange } from '../id-ranges.js';
import { COREDNS_VERSION, coreDnsTools, ETCD_VERSION, KUBERNETES_VERSIONS, kubernetesTools } from '../tools.js';
import { debianPackages, libraryPath } from './debian.js';
import { writeOciArchive } from './oci-archive.js';

const REGISTRY = 'registry.k8s.io';

interface Recipe {
  name: string;
  /** Each goes into /usr/local/bin, with its libraries. */
  programs: string[];
  /** Their text, by path. */
  files?: Record<string, string>;
  entrypoint?: string[];
}

/**
 * What containerd keeps in /var/lib once it has the images for a version of Kubernetes, under the names that kubeadm asks
 * for. A machine copies it, at a fraction of the cost of an import.
 */
export async function imageStore(version: string): Promise<string> {
  const debian = await debianPackages();
  const recipes = await recipesFor(version, debian);
  const described = JSON.stringify(recipes).replaceAll(cacheFolder(), '');
  const hash = createHash('sha256').update(described).digest('hex').slice(0, 12);
  return cached(`images-${hash}`, async (store, scratch) => {
    const archives = join(scratch, 'archives');
    for (const folder of [store, archives]) await mkdir(folder);
    for (const [index, { name, programs, files = {}, entrypoint }] of recipes.entries()) {
      const work = join(scratch, 'work');
      const root = join(work, 'root');
      for (const program of programs) await install(program, root, debian);
      for (const [path, text] of Object.entries(files)) {
        await mkdir(dirname(join(root, path)), { recursive: true });
        await writeFile(join(root, path), text);
      }
      await writeOciArchive({ name, root, entrypoint }, join(archives, `${index}.tar`));
      await rm(work, { recursive: true });
    }
    // A machine's root may be another user.
    await onHost('chmod', ['-R', 'a+rX', archives]);
    const { root, map } = machineIds();
    const alone = [...(await withIdRange()), 'unshare', '--mount', '--net', '--pid', '--mount-proc', '--kill-child'];
    const script = join(PACKAGE_ROOT, 'src/local/real-kubelet/unpack-images.sh');
    const command = [...alone, 'sh', script, debian, archives, store, String(root), map];
    const { failed, stderr } = await onHost('env', command, { reject: false });
    if (failed) throw new Error(`containerd could not import the images of Kubernetes ${version}.\n${stderr}`);
  });
}

async function recipesFor(version: string, debian: string): Promise<Recipe[]> {
  const [busybox = '', nft = '', keepalived = '', curl = ''] = ['busybox', 'nft', 'keepalived', 'curl'].map((name) =>
    ['usr/bin', 'usr/sbin', 'bin'].map((folder) => join(debian, folder, name)).find((path) => existsSync(path)),
  );
  const tools = await kubernetesTools(version);
  const recipes: Recipe[] = [
    ...['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'].map((server) => ({
      name: `${REGISTRY}/${server}:${withPrefix(version)}`,
      programs: [join(tools, server)],
    })),
    { name: `${REGISTRY}/etcd:${ETCD_VERSION}-0`, programs: [join(tools, 'etcd')] },
    { name: PAUSE_IMAGE, programs: [busybox], entrypoint: ['sleep', 'inf'] },
    { name: 'localhost/busybox:local', programs: [busybox] },
    { name: 'localhost/keepalived:local', programs: [keepalived, curl] },
    {
      name: `${REGISTRY}/coredns/coredns:v${COREDNS_VERSION}`,
      programs: [join(await coreDnsTools(), 'coredns')],
      entrypoint: ['coredns'],
    },
  ];
  // During an upgrade, a machine runs the kube-proxy of the other version.
  for (const each of KUBERNETES_VERSIONS)
    recipes.push({
      name: `${REGISTRY}/kube-proxy:${each}`,
      programs: [join(await kubernetesTools(each), 'kube-proxy'), nft],
      // Without these names nft lists numbers, and a kube-proxy that restarts takes every Service for one that is gone.
      files: { '/etc/protocols': 'tcp 6\nudp 17\nsctp 132\n' },
    });
  return recipes;
}

async function install(program: string, root: string, debian: string): Promise<void> {
  const place = async (file: string, path: string): Promise<void> => {
    await mkdir(dirname(join(root, path)), { recursive: true });
    await copyFile(file, join(root, path));
    await chmod(join(root, path), 0o755);
  };
  const path = `/usr/local/bin/${basename(program)}`;
  await place(program, path);

  // It fails on a static program.
  const env = { LD_LIBRARY_PATH: await libraryPath(debian) };
  const { stdout } = await onHost('ldd', [program], { env, reject: false });
  const lost = /(\S+) => not found/.exec(stdout);
  if (lost)
    throw new Error(`${program} needs ${lost[1]}, which is gone from this host. Delete ${debian} and try again.`);
  for (const [, name = '', file = ''] of stdout.matchAll(/^\s*(\S+) => (\/.*) \(0x/gm))
    await place(file, `/lib/${basename(name)}`);
  // conda-forge's Go programs need the loader, although ldd lists nothing for them.
  const loader = /^\s*(\/\S+) \(0x/m.exec((await onHost('ldd', ['/bin/sh'])).stdout)?.[1];
  if (loader) await place(loader, loader);

  if (basename(program) !== 'busybox') return;
  await mkdir(join(root, 'bin'));
  for (const applet of (await onHost(program, ['--list'])).stdout.split('\n'))
    await symlink(relative('/bin', path), join(root, 'bin', applet));
}
