import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { withFileLock } from './file-lock.js';

const UNFINISHED = 'unfinished-';
const LOCK_WAIT_SECONDS = 3_600;

export function cacheFolder(): string {
  return resolve(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'quorate');
}

/**
 * A folder of the cache. If it is missing, `make` makes it at `staged`, with `scratch` to work in, and may not use the
 * cache meanwhile. The folder gets its name last, so one that exists is whole.
 */
export async function cached(name: string, make: (staged: string, scratch: string) => Promise<void>): Promise<string> {
  const cache = cacheFolder();
  const folder = join(cache, name);
  if (existsSync(folder)) return folder;
  await mkdir(cache, { recursive: true });
  await withFileLock(join(cache, 'install.lock'), LOCK_WAIT_SECONDS, async () => {
    if (existsSync(folder)) return;
    for (const left of await readdir(cache))
      if (left.startsWith(UNFINISHED)) await rm(join(cache, left), { recursive: true, force: true });
    const scratch = await mkdtemp(join(cache, UNFINISHED));
    try {
      await make(join(scratch, 'prefix'), scratch);
      await rename(join(scratch, 'prefix'), folder);
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  });
  return folder;
}
