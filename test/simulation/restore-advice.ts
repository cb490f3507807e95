// The person on call, in a cluster that has backups.
import { Machines } from '../../src/api/machine.js';
import { isDeleting } from '../../src/api/objects.js';
import { ClusterRestores, hasEnded, type RestoreSpec } from '../../src/api/restore.js';
import { maxSurgeOf } from './world/flavour.js';
import { SeedHost } from './world/seed-host.js';
import type { World } from './world/world.js';

const WITHOUT_QUORUM = ['Unreachable', 'NoQuorum', 'RemovalUnconfirmed', 'NoMachines'];

/** The command, with `--fence-first` also where there is no room or no host for a seed. */
export function requestFor({ plane, machines, freeSlot }: World, flags: Partial<RestoreSpec>): string {
  const isFull = freeSlot === 0 || machines.length >= plane.spec.replicas + maxSurgeOf(plane);
  return `quorate restore${flags.evenWithQuorum ? ' --even-with-quorum' : ''}${flags.fenceFirst || isFull ? ' --fence-first' : ''}`;
}

/** Hosts that are lost stay lost. A restore that is stuck is replaced, as the docs say. */
function restoreAgain(world: World): string {
  const open = world.management.list(ClusterRestores).find((one) => !hasEnded(one) && !isDeleting(one));
  if (open) return `cancel ${open.metadata.name}`;
  return fitVersion(world) ?? requestFor(world, { evenWithQuorum: true });
}

function fitVersion({ plane, backups }: World, version = backups.taken.at(-1).version): string | undefined {
  return plane.spec.version === version ? undefined : `set version ${version}`;
}

/** Undefined where the world does not bear the message out. */
export function adviceOnRestore(world: World, reason: string, message: string): string | undefined {
  const { management, hosts, etcd, undeletable } = world;
  if (WITHOUT_QUORUM.includes(reason)) return world.apiIsUp ? undefined : restoreAgain(world);
  if (reason === 'RestoreUnfinished') return restoreAgain(world);

  const stuck = message.match(/machine (\S+) quorate.dev\/host-is-off/)?.[1];
  if (stuck) return undeletable.has(stuck) ? `switch ${stuck} off for good, and say so` : undefined;
  if (reason === 'HostDeletion') {
    const name = [...undeletable].find((one) => message.includes(`${one} `));
    return name && `let the provider delete ${name}`;
  }
  if (reason !== 'Restore' && reason !== 'RestoreMismatch') return undefined;
  const version = message.match(/Set it, and the machine template, to (v[\d.]+\d)/)?.[1];
  if (version) return fitVersion(world, version);
  if (message.includes('it has no host yet') && world.freeSlot === 0) return 'add a host';
  const name = message.match(/kubectl delete machine -n \S+ (\w+)/)?.[1];
  const [host, machine] = [hosts.get(name), management.get(Machines, name)];
  if (!host || !machine || isDeleting(machine)) return undefined;
  const isBroken =
    reason === 'Restore'
      ? host instanceof SeedHost && !host.isMakingProgress && !(host.joined && host.servesApi)
      : !etcd.restored.holds(host.member);
  return isBroken ? `delete machine ${name}` : undefined;
}
