// What the referee asks about in-place updates.
import type { Machine } from '../../src/api/machine.js';
import type { KubeObject } from '../../src/api/meta.js';
import { Annotation } from '../../src/api/names.js';
import { hasAnnotation, isDeleting } from '../../src/api/objects.js';
import { revisionOfMachine } from './allowed-changes.js';
import type { Attempt } from './quorate/attempt.js';
import type { ModelMember } from './world/etcd.js';
import type { World } from './world/world.js';

type Breach = [invariant: string, what: string] | undefined;

export const isHandedToCore = (machine: KubeObject): boolean => hasAnnotation(machine, Annotation.pendingHooks);

function underUpdate({ machines }: World, except?: string): string[] {
  return machines
    .filter((one) => isHandedToCore(one) && one.metadata.name !== except)
    .map(({ metadata }) => metadata.name);
}

/** The first write of an update, which is to the bootstrap config. */
export function unallowedUpdate(plane: KubeObject, name: string): Breach {
  const held = hasAnnotation(plane, Annotation.hold) && !hasAnnotation(plane, Annotation.override);
  return held ? ['17 (held)', `the update of ${name} begins under a hold`] : undefined;
}

/** The last one, after which the host may go down. */
export function unsafeUpdate(world: World, attempt: Attempt, machine: Machine, isForeseeable: boolean): Breach {
  const { etcd, updater, setup, hosts } = world;
  const { name } = machine.metadata;
  const [what, member] = [`${name} is updated in place`, hosts.get(name)?.member];
  const revision = revisionOfMachine(world, world.plane, machine);
  if (!updater.offers.has(`${name} ${revision}`))
    return ['in place (offered)', `${what} to ${revision}, which the extension has not offered`];
  const [other] = underUpdate(world, name);
  if (other) return ['1 (one change)', `${what} while ${other} is`];
  if (!isForeseeable) return undefined;
  if (world.machines.filter((one) => !isDeleting(one)).length < 2) return ['1 (quorum)', `${what} as the only Machine`];
  if (setup.externalEtcd) return undefined;
  if (etcd.voters.filter((voter) => voter !== member && etcd.isSound(voter)).length <= etcd.voters.length / 2)
    return ['1 (quorum)', `${what}, but etcd cannot spare it`];
  const leads = etcd.leader === member && attempt.leader === member;
  return leads && !attempt.unlucky && !world.invariants.harmed.has(name)
    ? ['4 (order)', `${what} while it leads`]
    : undefined;
}

/** A sound voter is removed or stopped, although the rest have no quorum without one that is being updated. */
export function restsOnUpdate(world: World, member: ModelMember, what: string): Breach {
  const { etcd, hosts } = world;
  const updating = underUpdate(world).filter((name) => hosts.get(name)?.member !== member);
  const rest = etcd.voters.filter((voter) => voter !== member);
  const sure = rest.filter(
    (voter) => etcd.isSound(voter) && !updating.some((name) => hosts.get(name)?.member === voter),
  );
  const atRisk =
    updating.length > 0 && etcd.voters.includes(member) && etcd.isSound(member) && sure.length <= rest.length / 2;
  return atRisk ? ['1 (quorum)', `${what} while ${updating[0]} is updated in place`] : undefined;
}

/** A Machine is added, whose failed join would cost quorum beside an update. */
export function growsBesideUpdate(world: World, what: string): Breach {
  const updating = world.machines.find((one) => isHandedToCore(one) && !isDeleting(one))?.metadata.name;
  const grows = updating && !world.setup.externalEtcd && world.etcd.voters.length % 2 === 1;
  return grows ? ['1 (one change)', `${what} while ${updating} is updated in place`] : undefined;
}
