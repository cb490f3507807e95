import { execFile } from 'node:child_process';
import { mkdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { causeOf } from '../../../api/cause.js';
import { namesIn, readIfThere, writeWhole } from '../../files.js';

const ARCHIVES = '/quorate/user-images';
const IMPORTED = '/var/lib/quorate/imported';

const warnings = new Set<string>();

/** Gives containerd each of the user's archives that is new or has changed. One that fails is tried at the next call. */
export async function importImages(): Promise<void> {
  for (const name of namesIn(ARCHIVES).filter((file) => file.endsWith('.tar')))
    await importOnce(name).catch((error) => {
      const warning = `${name} was not imported: ${causeOf(error)}`;
      if (!warnings.has(warning)) console.error(warning);
      warnings.add(warning);
    });
}

async function importOnce(name: string): Promise<void> {
  const { size, mtimeMs } = statSync(join(ARCHIVES, name));
  if (readIfThere(join(IMPORTED, name)) === `${size} ${mtimeMs}`) return;
  await promisify(execFile)('ctr', ['--namespace=k8s.io', 'images', 'import', join(ARCHIVES, name)]);
  mkdirSync(IMPORTED, { recursive: true });
  writeWhole(join(IMPORTED, name), `${size} ${mtimeMs}`);
}
