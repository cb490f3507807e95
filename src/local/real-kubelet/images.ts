import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { chmod, copyFile, mkdir, readdir, rm, symlink } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { cached, cacheFolder } from '../cache.js';
import { EVERY_VERSION, PAUSE_IMAGE } from '../guest/seed.js';
import { onHost } from '../host.js';
import { COREDNS_VERSION, coreDnsTools, ETCD_VERSION, KUBERNETES_VERSIONS, kubernetesTools } from '../tools.js';
import { debianPackages } from './debian.js';
import { writeOciArchive } from './oci-archive.js';

const REGISTRY = 'registry.k8s.io';

interface Recipe {
  name: string;
  /** The Kubernetes version of the machines that get it. */
  machines?: string;
  /** Each goes into /usr/local/bin, with its libraries. */
  programs: string[];
  entrypoint?: string[];
}

/** A folder of OCI archives, under the names that kubeadm asks for. It has a subfolder for each Kubernetes version. */
export async function images(): Promise<string> {
  const debian = await debianPackages();
  const recipes = await allRecipes(debian);
  const described = JSON.stringify(recipes).replaceAll(cacheFolder(), '');
  const hash = createHash('sha256').update(described).digest('hex').slice(0, 12);
  return cached(`images-${hash}`, async (folder, scratch) => {
    for (const { name, machines = EVERY_VERSION, programs, entrypoint } of recipes) {
      const work = join(scratch, 'work');
      const root = join(work, 'root');
      for (const program of programs) await install(program, root, debian);
      await mkdir(join(folder, machines), { recursive: true });
      await writeOciArchive(
        { name, root, entrypoint },
        join(folder, machines, `${basename(name).replace(':', '-')}.tar`),
      );
      await rm(work, { recursive: true });
    }
    await onHost('chmod', ['-R', 'a+rX', folder]);
  });
}

async function allRecipes(debian: string): Promise<Recipe[]> {
  const [busybox = '', nft = '', keepalived = '', curl = ''] = ['busybox', 'nft', 'keepalived', 'curl'].map((name) =>
    ['usr/bin', 'usr/sbin', 'bin'].map((folder) => join(debian, folder, name)).find((path) => existsSync(path)),
  );
  const recipes: Recipe[] = [
    { name: PAUSE_IMAGE, programs: [busybox], entrypoint: ['sleep', 'inf'] },
    { name: 'localhost/busybox:local', programs: [busybox] },
    { name: 'localhost/keepalived:local', programs: [keepalived, curl] },
    {
      name: `${REGISTRY}/coredns/coredns:v${COREDNS_VERSION}`,
      programs: [join(await coreDnsTools(), 'coredns')],
      entrypoint: ['coredns'],
    },
  ];
  for (const version of KUBERNETES_VERSIONS) {
    const tools = await kubernetesTools(version);
    recipes.push(
      { name: `${REGISTRY}/etcd:${ETCD_VERSION}-0`, machines: version, programs: [join(tools, 'etcd')] },
      // During an upgrade, a machine runs the kube-proxy of the other version.
      { name: `${REGISTRY}/kube-proxy:${version}`, programs: [join(tools, 'kube-proxy'), nft] },
      ...['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'].map((server) => ({
        name: `${REGISTRY}/${server}:${version}`,
        machines: version,
        programs: [join(tools, server)],
      })),
    );
  }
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
  const env = { LD_LIBRARY_PATH: (await libraryFolders(debian)).join(':') };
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

/** Where the libraries of the unpacked packages are. */
export async function libraryFolders(debian: string): Promise<string[]> {
  const parents = ['lib', 'usr/lib'].map((name) => join(debian, name)).filter((path) => existsSync(path));
  const children = await Promise.all(
    parents.map(async (path) => (await readdir(path)).map((name) => join(path, name))),
  );
  return children.flat().filter((path) => basename(path).includes('-linux-'));
}
