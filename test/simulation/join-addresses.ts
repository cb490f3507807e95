// What the invariants ask about the addresses at which RKE2's hosts register.
import { Machines } from '../../src/api/machine.js';
import { isDeleting } from '../../src/api/objects.js';
import { conditionOf } from '../../src/objects/conditions.js';
import { MINUTE, SECOND } from './clock.js';
import type { Host } from './world/host.js';
import type { World } from './world/world.js';

/** A host that was given this server's address, and has not used it yet. The server is waited on for so long only. */
export function joinAddressInUse(world: World, server: Host): string | undefined {
  const deletedAt = Date.parse(world.management.get(Machines, server.name)?.metadata.deletionTimestamp);
  if (!server.servesApi || world.clock.now - deletedAt > 19 * MINUTE) return undefined;
  const dialling = [...world.hosts.values()].filter(({ stage }) => stage === 'boot' || stage === 'discovery');
  return [...world.joiningWorkers, ...dialling.map(({ name, via }) => [name, via])].find(([name, via]) => {
    const machine = via === server.address && world.management.get(Machines, name);
    // An older Machine may have been given the address of the host's last server.
    return (
      machine && !isDeleting(machine) && Date.parse(machine.metadata.creationTimestamp) + SECOND > server.createdAtOf
    );
  })?.[0];
}

/** Why a status that was planned on reads from `readAt` should not have one of its addresses. */
export function wrongAddress(world: World, before, plane, readAt: number): string | undefined {
  // A paused control plane's status stands as it was.
  const addresses = plane.status?.availableServerIPs ?? [];
  if (conditionOf(plane, 'Paused')?.status === 'True' && before.status?.availableServerIPs === addresses)
    return undefined;
  const known = (time: string | undefined): boolean => Date.parse(time) + SECOND < readAt;
  for (const address of addresses) {
    // A reused host's address is that of its latest Machine.
    const name = [...world.hosts.values()].findLast((host) => host.address === address)?.name;
    const machine = name && world.management.get(Machines, name);
    if (!machine) continue;
    const check = conditionOf(machine, 'HealthCheckSucceeded');
    if (known(machine.metadata.deletionTimestamp)) return `status names ${name}, which is being deleted`;
    if (check?.status === 'False' && known(check.lastTransitionTime)) return `status names ${name}, which is unhealthy`;
  }
  return undefined;
}
