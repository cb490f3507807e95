import { lstat, open, rm } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';
import { causeOf } from '../../api/cause.js';
import { InputError } from '../input-error.js';

export async function checkIsNew(path: string): Promise<void> {
  if (path === '') throw new InputError('--output-file is empty');
  if (await lstat(path).then(Boolean, () => false))
    throw new InputError(`${path} exists. Remove it, or give another --output-file.`);
}

/** A .tar.gz with the files in one folder. It replaces nothing, follows no link, and only its owner may read it. */
export async function writeArchive(path: string, folder: string, files: Record<string, string>): Promise<void> {
  const tar = pack();
  tar.entry({ name: folder, type: 'directory', mode: 0o700 });
  for (const [name, text] of Object.entries(files)) tar.entry({ name: `${folder}/${name}`, mode: 0o600 }, text);
  tar.finalize();
  const bytes = gzipSync(await buffer(tar));
  const file = await open(path, 'wx', 0o600).catch((error: unknown) => {
    throw new InputError(`cannot create ${path}: ${causeOf(error)}`);
  });
  try {
    await file.writeFile(bytes);
  } catch (error) {
    await rm(path, { force: true });
    throw error;
  } finally {
    await file.close();
  }
}
