import { existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';

// Hubs, machines and workers share state through files, and any of them can be killed at any moment.

export function readIfThere(file: string): string | undefined {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    // ESRCH is what /proc says of a process that ends during the read.
    if (['ENOENT', 'ESRCH'].includes((error as NodeJS.ErrnoException).code ?? '')) return undefined;
    throw error;
  }
}

/** A reader sees the old text or the new one, never a part. */
export function writeWhole(file: string, text: string): void {
  writeFileSync(`${file}.new`, text, { mode: 0o600 });
  renameSync(`${file}.new`, file);
}

/** Gives a file this text, or without a text removes it. One that is so already is left alone. */
export function setFile(file: string, text: string | undefined): void {
  if (readIfThere(file) === text) return;
  if (text === undefined) rmSync(file, { force: true });
  else writeWhole(file, text);
}

/** A folder directly inside `parent`. Its name comes from a workflow's argument, and it is later removed with all in it. */
export function folderIn(parent: string, name: string): string {
  if (/^\.{0,2}$|\//.test(name)) throw new Error(`${JSON.stringify(name)} cannot be the name of a folder`);
  return resolve(parent, name);
}

export function namesIn(folder: string): string[] {
  return existsSync(folder) ? readdirSync(folder).filter((name) => !name.endsWith('.new')) : [];
}
