import { existsSync } from 'node:fs';
import { readdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { withFileLock } from '../../../src/local/file-lock.js';
import { PACKAGE_ROOT, VERSION } from '../../../src/package-root.js';
import { makeBases } from './bases.js';
import { IMAGE_CACHE, openBuildah } from './buildah.js';

export const REPOSITORY = 'localhost/quorate';
const NAME = `${REPOSITORY}:${VERSION}`;
const LOCK_WAIT_SECONDS = 3_600;

/** Builds the checkout's Dockerfile. buildah reuses each layer whose inputs have not changed. */
export async function buildImage() {
  const buildah = await openBuildah();
  return withFileLock(join(IMAGE_CACHE, 'lock'), LOCK_WAIT_SECONDS, async () => {
    await makeBases(buildah);
    const build = ['--layers', '--force-rm', PACKAGE_ROOT];
    // With a name, the first stage's layers outlast the pruning.
    await buildah('build', '--target=build', '--tag=localhost/quorate-build', ...build);
    await buildah('build', `--tag=${NAME}`, ...build);
    await buildah('rmi', '--prune');

    const id = await buildah('images', '--quiet', NAME);
    const archive = join(IMAGE_CACHE, `${id}.tar`);
    if (!existsSync(archive)) {
      for (const name of await readdir(IMAGE_CACHE)) if (name.endsWith('.tar')) await rm(join(IMAGE_CACHE, name));
      const partial = join(IMAGE_CACHE, 'partial.tar');
      await buildah('push', NAME, `oci-archive:${partial}:${NAME}`);
      await rename(partial, archive);
    }

    /** Runs a command in a new container, as the image's user. */
    async function run(...command: string[]) {
      const container = await buildah('from', id);
      return buildah('run', container, '--', ...command).finally(() => buildah('rm', container));
    }
    const { OCIv1, Manifest } = JSON.parse(await buildah('inspect', '--type=image', id));
    const entrypoint: string[] = OCIv1.config.Entrypoint;
    const layers: { mediaType: string; size: number }[] = JSON.parse(Manifest).layers;
    return { archive, entrypoint, layers, run };
  });
}
