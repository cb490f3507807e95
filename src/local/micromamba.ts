import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { causeOf } from '../api/cause.js';

export interface Release {
  url: string;
  sha256: string;
}

const VERSION = '2.9.0-0';
const DOWNLOAD_DEADLINE_MS = 300_000;
const BY_HAND = 'Install micromamba yourself, put it on PATH, and try again.';

const RELEASES: Record<string, Release> = {
  'linux-x64': {
    url: `https://github.com/mamba-org/micromamba-releases/releases/download/${VERSION}/micromamba-linux-64`,
    sha256: '366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3',
  },
};

/** The user's own micromamba, or else a pinned one that is kept in the cache. */
export async function findMicromamba(
  cache: string,
  release: Release | undefined = RELEASES[`${process.platform}-${process.arch}`],
): Promise<string> {
  if (!(await execa('micromamba', ['--version'], { reject: false })).failed) return 'micromamba';
  const path = join(cache, `micromamba-${VERSION}`);
  if (existsSync(path)) return path;
  if (!release) throw new Error(`no micromamba is pinned for ${process.platform} on ${process.arch}. ${BY_HAND}`);
  const program = await download(release.url);
  const sha256 = createHash('sha256').update(program).digest('hex');
  if (sha256 !== release.sha256)
    throw new Error(`${release.url} has the checksum ${sha256}, not ${release.sha256}, so it was not kept. ${BY_HAND}`);
  await writeFile(`${path}.partial`, program, { mode: 0o755 });
  await rename(`${path}.partial`, path);
  return path;
}

async function download(url: string): Promise<Buffer> {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_DEADLINE_MS) });
    if (!response.ok) throw new Error(`status ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  } catch (error) {
    throw new Error(`could not download ${url}: ${causeOf(error)}. ${BY_HAND}`);
  }
}
