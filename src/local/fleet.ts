import { Box } from './box.js';
import type { Identity } from './guest/seed.js';
import { Hub } from './hub.js';

// `dir` is the folder that `localRole` was given.

/** Stops every machine and hub, and keeps their folders. Stop the local role first, or it starts them again. */
export async function stopAll(dir: string): Promise<void> {
  await Promise.all(Box.all(dir).map((box) => box.daemon.stop()));
  await Promise.all(Hub.all(dir).map((hub) => hub.daemon.stop()));
}

export function pluggedInto(dir: string, hub: Hub): Box[] {
  return Box.all(dir).filter((box) => box.identity()?.hubId === hub.id);
}

/**
 * The first of a cluster's `limit` hosts that no machine is on, and whose provider ID is not `claimed`. It is taken once a
 * machine has been created on it, so nothing may be awaited in between.
 */
export function freeHost(
  dir: string,
  hub: Hub,
  { cluster, limit, claimed = [] }: { cluster: string; limit: number; claimed?: string[] },
): Pick<Identity, 'name' | 'address' | 'providerId'> | undefined {
  const stem = `${cluster}-host-`;
  // Machines that were made before there was a limit count against it too.
  const taken = new Set([
    ...pluggedInto(dir, hub).map((box) => box.made().name),
    ...claimed.flatMap((id) => /^local:\/\/([^/]+)$/.exec(id)?.[1] ?? []).filter((name) => name.startsWith(stem)),
  ]);
  if (taken.size >= limit) return undefined;
  for (let number = 1; ; number++) {
    const name = `${stem}${number}`;
    if (!taken.has(name)) return { name, address: hub.reservedAddress(name), providerId: `local://${name}` };
  }
}
