// The Dockerfile's base images, made from Debian's and conda-forge's packages so that no registry is needed.
// docs/testing.md says how they differ from the official ones.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { copyFile, cp, mkdir, mkdtemp, readdir, readFile, realpath, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { execa } from 'execa';
import { HOST_ENV } from '../../../src/local/host.js';
import { debianPackages } from '../../../src/local/real-kubelet/debian.js';
import { NODE_VERSIONS, nodeTools } from '../../../src/local/tools.js';
import { type Buildah, IMAGE_CACHE } from './buildah.js';

const SUITE = 'trixie';
const DEBIAN = `debian:${SUITE}-slim`;
const NODE = `node:${Number.parseInt(NODE_VERSIONS.lts, 10)}-${SUITE}-slim`;

const BOOTSTRAP = [
  '--variant=minbase',
  ...['doc', 'info', 'locale', 'man'].map((folder) => `--dpkgopt=path-exclude=/usr/share/${folder}/*`),
  '--dpkgopt=path-include=/usr/share/doc/*/copyright',
  '--dpkgopt=force-unsafe-io',
  '--aptopt=Acquire::Languages "none"; Dir::Cache::pkgcache ""; Dir::Cache::srcpkgcache ""',
  '--aptopt=DPkg::Post-Invoke { "rm -f /var/cache/apt/archives/*.deb"; }',
  SUITE,
];
/** In /usr/local/lib, conda-forge's copies would take the place of Debian's for every program. */
const DEBIAN_HAS = /^lib(crypto|gcc_s|sqlite3|ssl|stdc\+\+|z|zstd)\.so/;

// The official node is one file, which is all that the Dockerfile copies. conda-forge's needs libraries beside it.
const DEBIAN_RECIPE = `FROM scratch
ADD debian.tar /
COPY libraries /usr/local/lib
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin`;
const NODE_RECIPE = `FROM ${DEBIAN}
COPY node /usr/local
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm
ENV NODE_EXTRA_CA_CERTS=/usr/local/host-ca.crt NPM_CONFIG_UPDATE_NOTIFIER=false NPM_CONFIG_AUDIT=false`;

const digest = (inputs: string[]) => createHash('sha256').update(inputs.join()).digest('hex').slice(0, 16);

/** Makes both, unless they were made from the same inputs before. */
export async function makeBases(buildah: Buildah): Promise<void> {
  // npm has to trust in the build what it trusts on this host.
  const extraRoots = process.env.NODE_EXTRA_CA_CERTS ? await readFile(process.env.NODE_EXTRA_CA_CERTS, 'utf8') : '';
  const inputs = [...BOOTSTRAP, DEBIAN_RECIPE, NODE_RECIPE, DEBIAN_HAS.source, NODE_VERSIONS.lts, extraRoots];
  const made = `localhost/bases:${digest(inputs)}`;
  const tags = (await buildah('images', '--format={{.Name}}:{{.Tag}}')).split('\n');
  if (tags.includes(made)) return;
  for (const stale of tags.filter((tag) => tag.startsWith('localhost/bases:'))) await buildah('rmi', stale);

  const context = await mkdtemp(join(IMAGE_CACHE, 'bases-'));
  try {
    const debian = join(IMAGE_CACHE, `debian-${digest(BOOTSTRAP)}`);
    if (!existsSync(debian)) await bootstrapDebian(context, debian);
    await copyFile(debian, join(context, 'debian.tar'));
    await copyNode(context);
    await writeFile(join(context, 'node/host-ca.crt'), extraRoots);
    for (const [tag, recipe] of [
      [DEBIAN, DEBIAN_RECIPE],
      [NODE, NODE_RECIPE],
    ]) {
      await writeFile(join(context, 'Containerfile'), recipe);
      await buildah('build', `--tag=${tag}`, context);
    }
    await buildah('tag', NODE, made);
  } finally {
    await rm(context, { recursive: true, force: true });
  }
}

async function bootstrapDebian(context: string, archive: string): Promise<void> {
  const tools = await debianPackages(['mmdebstrap', 'debian-archive-keyring']);
  const run = execa({ cwd: context, env: { PATH: `${tools}/usr/bin:${HOST_ENV.PATH}` } });
  const keyring = `--keyring=${tools}/usr/share/keyrings/debian-archive-keyring.gpg`;
  await run('mmdebstrap', [keyring, ...BOOTSTRAP, 'debian.tar']);
  // A runtime brings its own devices, and only root could unpack these.
  await run('tar', ['--delete', '--file=debian.tar', '--wildcards', './dev/?*']);
  await rename(join(context, 'debian.tar'), archive);
}

async function copyNode(context: string): Promise<void> {
  const prefix = dirname(await nodeTools('lts'));
  for (const path of ['bin/node', 'lib/node_modules/npm'])
    await cp(join(prefix, path), join(context, 'node', path), { recursive: true, verbatimSymlinks: true });
  const record = (await readdir(join(prefix, 'conda-meta'))).find((name) => name.startsWith('nodejs-'));
  const { extracted_package_dir } = JSON.parse(await readFile(join(prefix, 'conda-meta', record), 'utf8'));
  await copyFile(join(extracted_package_dir, 'info/licenses/LICENSE'), join(context, 'node/LICENSE'));

  await mkdir(join(context, 'libraries'));
  const { stdout } = await execa('ldd', [join(prefix, 'bin/node')]);
  for (const [, path] of stdout.matchAll(/=> (.+) \(/g))
    if (path.startsWith(prefix) && !DEBIAN_HAS.test(basename(path)))
      await copyFile(await realpath(path), join(context, 'libraries', basename(path)));
}
