import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { cacheFolder } from '../../../src/local/cache.js';
import { buildahTools } from '../../support/tools.js';

export const IMAGE_CACHE = join(cacheFolder(), 'buildah');

export type Buildah = Awaited<ReturnType<typeof openBuildah>>;

/** buildah with a store of its own and no registry, and no runtime but chroot. It resolves with what it printed. */
export async function openBuildah() {
  const bin = await buildahTools();
  const at = (name: string) => join(IMAGE_CACHE, name);
  await mkdir(IMAGE_CACHE, { recursive: true });
  await writeFile(at('policy.json'), JSON.stringify({ default: [{ type: 'insecureAcceptAnything' }] }));
  await writeFile(at('registries.conf'), '');
  await writeFile(
    at('containers.conf'),
    `[engine]
    helper_binaries_dir = [${JSON.stringify(join(bin, '../lib/podman'))}]
    [containers]
    # buildah's own are above what a host in a container may set.
    default_ulimits = ["nofile=4096:4096", "nproc=16384:16384"]`,
  );
  const env = {
    BUILDAH_ISOLATION: 'chroot',
    CONTAINERS_CONF: at('containers.conf'),
    CONTAINERS_REGISTRIES_CONF: at('registries.conf'),
  };
  const store = ['--storage-driver=overlay', `--root=${at('store')}`, `--runroot=${at('run')}`];
  return async (verb: string, ...args: string[]) => {
    const policy = ['build', 'from', 'push'].includes(verb) ? [`--signature-policy=${at('policy.json')}`] : [];
    const noPull = ['build', 'from'].includes(verb) ? ['--pull=never'] : [];
    return (await execa(join(bin, 'buildah'), [...store, verb, ...policy, ...noPull, ...args], { env })).stdout;
  };
}
