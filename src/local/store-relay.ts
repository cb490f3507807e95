// A hub has no route out, but a restore's seed has to reach `quorate dev`'s store. A socket file crosses network namespaces.

import { join } from 'node:path';
import { readIfThere } from './files.js';

export const STORE_FOLDER = 'store';
export const STORE_SOCKET = 'relay.sock';
/** On the hub's address. */
export const STORE_RELAY_PORT = 9_000;

/** A machine offers the store on the same loopback port as the host does, since a presigned URL signs its address. */
export function storePortOf(dir: string): number | undefined {
  return Number(readIfThere(join(dir, STORE_FOLDER, 'endpoint.port'))) || undefined;
}
