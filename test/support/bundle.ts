import { readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { scratchDir } from './stack.js';

/** A support bundle's files by name, as the system's tar unpacks them. */
export async function unpacked(archive: string): Promise<Record<string, string>> {
  const dir = scratchDir();
  try {
    await execa('tar', ['-xzf', archive, '-C', dir, '--strip-components=1']);
    const read = async (name: string) => [name, await readFile(join(dir, name), 'utf8')];
    return Object.fromEntries(await Promise.all((await readdir(dir)).map(read)));
  } finally {
    await rm(dir, { recursive: true });
  }
}
