// The files that kubectl's -f would read.
import { existsSync } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { isAbsolute, join } from 'node:path';
import { glob, isDynamicPattern } from 'tinyglobby';

const MANIFEST = /\.(?:json|yaml|yml)$/;
const GLOB_OPTIONS = { dot: true, onlyFiles: false, expandDirectories: false, globstar: false };

/** A path that names nothing comes back as it is, so that reading it says why. */
export async function filesAt(path: string, recursive: boolean): Promise<string[]> {
  if (path === '-') return [path];
  if (/^https?:\/\//.test(path)) throw new Error('Quorate fetches no URL. Pipe it in, with - as the file');
  const found = await stat(path).catch(() => undefined);
  if (found) return found.isDirectory() ? filesIn(path, recursive) : [path];
  const paths = await expand(path);
  const files = await Promise.all(
    paths.map((each) => (each === '-' || existsSync(each) ? filesAt(each, recursive) : each)),
  );
  return files.flat();
}

async function expand(path: string): Promise<string[]> {
  if (path.includes(',')) return (await Promise.all(path.split(',').map(expand))).flat();
  if (!isDynamicPattern(path)) return [path];
  const matches = await glob(path, { ...GLOB_OPTIONS, absolute: isAbsolute(path) });
  return matches.length > 0 ? matches.sort() : [path];
}

async function filesIn(folder: string, recursive: boolean): Promise<string[]> {
  const files = await walk(folder, recursive);
  if (files.length > 0) return files;
  throw new Error(`the folder has no .json, .yaml or .yml file${recursive ? '' : '. Pass -R to read its subfolders'}`);
}

/** In kubectl's order, which decides between two manifests of one object. Links to folders are not followed. */
async function walk(folder: string, recursive: boolean): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true });
  const files: string[][] = [];
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(folder, entry.name);
    if (!entry.isDirectory()) files.push(MANIFEST.test(entry.name) ? [path] : []);
    else if (recursive) files.push(await walk(path, recursive));
  }
  return files.flat();
}
