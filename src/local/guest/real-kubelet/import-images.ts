import { execFile } from 'node:child_process';
import { mkdirSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { causeOf } from '../../../api/cause.js';
import { namesIn, readIfThere, writeWhole } from '../../files.js';
import { EVERY_VERSION } from '../seed.js';

const IMPORTED = '/var/lib/quorate/imported';

const complaints = new Set<string>();

/** Gives containerd each archive that it does not have yet. One that fails is tried again at the next call. */
export async function importImages(version: string): Promise<void> {
  for (const folder of [`/quorate/images/${EVERY_VERSION}`, `/quorate/images/${version}`, '/quorate/user-images'])
    for (const name of namesIn(folder).filter((file) => file.endsWith('.tar')))
      await importOnce(folder, name).catch((error) => {
        const complaint = `${name} was not imported: ${causeOf(error)}`;
        if (!complaints.has(complaint)) console.error(complaint);
        complaints.add(complaint);
      });
}

async function importOnce(folder: string, name: string): Promise<void> {
  const { size, mtimeMs } = statSync(join(folder, name));
  const records = join(IMPORTED, basename(folder));
  if (readIfThere(join(records, name)) === `${size} ${mtimeMs}`) return;
  await promisify(execFile)('ctr', ['--namespace=k8s.io', 'images', 'import', join(folder, name)]);
  mkdirSync(records, { recursive: true });
  writeWhole(join(records, name), `${size} ${mtimeMs}`);
}
