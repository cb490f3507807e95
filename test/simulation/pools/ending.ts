import { Secrets } from '../../../src/api/core.js';
import { KubeadmConfigs } from '../../../src/api/kubeadm-config.js';
import type { Machine } from '../../../src/api/machine.js';
import { Annotation } from '../../../src/api/names.js';
import { hasAnnotation, isControlledBy, isDeleting } from '../../../src/api/objects.js';
import { MachineSets } from '../../../src/api/pool.js';
import { differences } from '../../../src/objects/compare.js';
import { conditionOf, isTrue } from '../../../src/objects/conditions.js';
import { MINUTE } from '../clock.js';
import { ModelMachines } from '../world/manifests.js';
import type { Listener } from '../world/store.js';
import { tokenIn } from './tokens.js';
import type { Workflows } from './workflows.js';
import type { PoolWorld } from './world.js';

/** Of another template, or older than `rollout.after`. */
export function isOutdated(world: PoolWorld, machine: Machine): boolean {
  const after = world.pool?.spec.rollout?.after ?? '';
  return !world.isOfTodaysTemplate(machine) || (machine.metadata.creationTimestamp ?? '') < after;
}

/** How the world falls short of the spec, by its true state. */
export function shortfall(world: PoolWorld): string | undefined {
  const { pool, management, machines } = world;
  const wanted = pool?.spec.replicas ?? 0;
  if (pool && isDeleting(pool)) return 'the pool is still being deleted';
  if (machines.length !== wanted) return `there are ${machines.length} Machines for ${wanted} replicas`;
  const sets = management.list(MachineSets);
  if (sets.length !== (pool ? 1 : 0)) return `there are ${sets.length} MachineSets`;
  for (const machine of machines) {
    const { name } = machine.metadata;
    if (!world.serves(machine) || !world.hostOf(machine)?.powered) return `${name} does not serve`;
    if (!isTrue(machine, 'Available')) return `${name} is not available`;
    if (isOutdated(world, machine)) return `${name} is outdated`;
    if (!isControlledBy(machine, sets[0])) return `${name} is not its set's`;
  }
  const parts = {
    configs: management.list(KubeadmConfigs).length,
    ModelMachines: management.list(ModelMachines).length,
    hosts: world.provider.hosts.size,
    'Secrets with boot data': management.list(Secrets).filter(tokenIn).length,
  };
  for (const [what, count] of Object.entries(parts))
    if (count !== wanted) return `there are ${count} ${what} for ${wanted} Machines`;
  if (!pool) return undefined;

  if (!isControlledBy(sets[0], pool) || sets[0].spec.replicas !== wanted) return 'the MachineSet is out of step';
  for (const { kind, metadata, status = {} } of [pool, sets[0]]) {
    const counts = [status.replicas, status.readyReplicas, status.availableReplicas, status.upToDateReplicas];
    if (counts.some((count) => count !== wanted) || status.observedGeneration !== metadata.generation)
      return `the counters of the ${kind} are wrong`;
  }
  const stale =
    ['Available', 'MachinesReady', 'MachinesUpToDate'].find((type) => !isTrue(pool, type)) ??
    ['Waiting', 'Blocked', 'RollingOut', 'Remediating', 'Paused', 'StepFailed'].find((type) => isTrue(pool, type));
  if (stale) return `the condition ${stale} is ${conditionOf(pool, stale)?.status}`;
  return hasAnnotation(pool, Annotation.intent) ? 'an intent is left behind' : undefined;
}

/** A settled pool causes no writes, even when its workflows are woken, and no activity when they are not. */
export async function checkQuiet(workflows: Workflows): Promise<void> {
  const { world, activities } = workflows;
  const complain: Listener = ({ kind, metadata }, before, after) =>
    world.invariants.fail('6 (quiet)', `${kind} ${metadata.name} was written: ${differences(before, after, '')}`);
  world.management.onChange(complain);
  // The token of a Machine that left before it had joined is the cleaner's.
  world.workload.onChange((object, before, after) => after && complain(object, before, after));
  await world.clock.advance(60 * MINUTE);
  if (workflows.activities !== activities) world.invariants.fail('6 (quiet)', 'an idle workflow ran an activity');
  workflows.wakeAll();
  await world.clock.advance(MINUTE);
}
