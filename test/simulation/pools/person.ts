import type { Machine } from '../../../src/api/machine.js';
import { isDeleting } from '../../../src/api/objects.js';
import { conditionOf, isFalse } from '../../../src/objects/conditions.js';
import { deleteMachine, pauseRollout, resume, setHosts, setVersion } from './edits.js';
import { isOutdated } from './ending.js';
import { isHeld } from './hold-invariants.js';
import { BROKEN } from './manifests.js';
import { lifeLeftMs } from './tokens.js';
import type { PoolWorld } from './world.js';

/** What a person does on reading `Waiting` or `Blocked`. It is nothing unless the reason given there is true. */
export function personalRepair(world: PoolWorld): (() => void) | undefined {
  const { pool, controlPlane, setup } = world;
  const held = ['Blocked', 'Waiting'].map((type) => conditionOf(pool, type)).find((one) => one?.status === 'True');
  if (!pool || !held) return undefined;
  const { reason = '', message = '' } = held;
  const { version, infrastructureRef } = pool.spec.template.spec;
  const live = world.machines.filter((machine) => !isDeleting(machine));
  const named = live.filter(({ metadata }) => message.includes(metadata.name));
  const minor = (text = ''): string => text.split('.')[1];

  if (reason.endsWith('VersionSkew') && minor(version) !== minor(controlPlane.version))
    return () => setVersion(world, controlPlane.version);
  // Repairs and scaling go on under a hold, so nobody lifts one for their sake unless the pool says that it is stuck.
  const whole = live.length >= pool.spec.replicas && !live.some((machine) => isFalse(machine, 'OwnerRemediated'));
  if (isHeld(pool) && ((reason === 'RolloutHeld' && whole) || message.includes('lift its holds')))
    return () => resume(world, 'all');
  if (pool.spec.paused && message.includes('spec.paused')) return () => pauseRollout(world, false);
  const predates = ({ metadata }: Machine): boolean =>
    (world.createdAt.get(metadata.name) ?? '') < (pool.spec.rollout?.after ?? '');
  const old = named.filter((machine) => isOutdated(world, machine) || predates(machine));
  if (reason === 'OnDelete' && setup.strategy === 'OnDelete' && old.length > 0)
    return () => {
      for (const machine of old) deleteMachine(world, machine);
    };
  if (infrastructureRef.name === BROKEN && live.some((machine) => world.hostOf(machine)?.broken))
    return () => setHosts(world, 'a');

  // A host that never joined and has lost its token is Quorate's to replace, and so is any under a health check.
  const dead = named.find((machine) => {
    const host = world.hostOf(machine);
    if (!host || host.booting) return false;
    return host.joinedAt ? !host.powered : lifeLeftMs(world, host.token) > 0;
  });
  return dead && !setup.healthCheck && reason === 'MachineAvailability' ? () => deleteMachine(world, dead) : undefined;
}
