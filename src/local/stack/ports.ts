import { randomInt } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import getPort, { clearLockedPorts } from 'get-port';

export const LOOPBACK = '127.0.0.1';

// Below Linux's range for outgoing connections, any of which could take a port between this check and its use.
const FIRST = 12_000;
const LAST = 32_000;

/** A port that is free on `host`, the same as last time in this folder if possible, so that shells and browser tabs stay valid. */
export async function portFor(dir: string, name: string, host = LOOPBACK): Promise<number> {
  const path = join(dir, `${name}.port`);
  const last = Number(await readFile(path, 'utf8').catch(() => ''));
  // get-port withholds a port that it gave out lately, even from the server that had it.
  if (last) clearLockedPorts();
  const random = Array.from({ length: 20 }, () => randomInt(FIRST, LAST));
  const port = await getPort({ host, port: last ? [last, ...random] : random });
  await writeFile(path, String(port));
  return port;
}
