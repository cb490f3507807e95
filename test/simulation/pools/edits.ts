// What people and cluster-autoscaler do to a pool.
import { Clusters } from '../../../src/api/cluster.js';
import { type Machine, Machines } from '../../../src/api/machine.js';
import { Annotation } from '../../../src/api/names.js';
import { controllerOf } from '../../../src/api/objects.js';
import { MachineDeployments } from '../../../src/api/pool.js';
import { lifting, placing } from '../../../src/objects/hold.js';
import { SECOND } from '../clock.js';
import { CLUSTER } from '../world/manifests.js';
import { POOL } from './manifests.js';
import type { PoolWorld } from './world.js';

export function edit(world: PoolWorld, words: string, spec: object): void {
  world.strike(words);
  world.management.update(MachineDeployments, POOL, { spec });
}

export function setHosts(world: PoolWorld, name: string): void {
  edit(world, `set the hosts' template to ${name}`, { template: { spec: { infrastructureRef: { name } } } });
}

export function setConfig(world: PoolWorld, name: string): void {
  edit(world, `set the bootstrap template to ${name}`, { template: { spec: { bootstrap: { configRef: { name } } } } });
}

export function setVersion(world: PoolWorld, version: string): void {
  edit(world, `set version ${version}`, { template: { spec: { version } } });
}

export function scale(world: PoolWorld, replicas: number): void {
  edit(world, `set replicas ${replicas}`, { replicas });
}

export function pauseRollout(world: PoolWorld, paused: boolean): void {
  edit(world, `set spec.paused to ${paused}`, { paused });
}

export function hold(world: PoolWorld, name?: string): void {
  world.strike(`hold the pool${name ? ` as ${name}` : ''}`);
  const annotations = world.pool && placing(world.pool, { name, reason: 'a freeze' }, world.clock.now).annotations;
  world.management.update(MachineDeployments, POOL, { metadata: { annotations } });
}

export function resume(world: PoolWorld, which: 'unnamed' | 'all', name?: string): void {
  world.strike(`lift ${which === 'all' ? 'every hold' : `the hold ${name ?? 'without a name'}`}`);
  const annotations = world.pool && lifting(world.pool, { which, name }, world.clock.now).annotations;
  world.management.update(MachineDeployments, POOL, { metadata: { annotations } });
}

export function pauseCluster(world: PoolWorld, paused: boolean): void {
  world.strike(`${paused ? 'pause' : 'resume'} the Cluster`);
  world.hinderedAt = world.clock.now;
  world.management.update(Clusters, CLUSTER, { spec: { paused } });
  world.clock.after(world.random.between(10, 5 * SECOND), () => world.controlPlane.report());
}

export function deleteMachine(world: PoolWorld, { metadata: { name } }: Machine): void {
  world.strike(`delete Machine ${name}`);
  world.management.delete(Machines, { name });
}

export function deletePool(world: PoolWorld): void {
  // A pool takes with it only what it owns, which right after a restore may be nothing.
  if (world.machines.some((machine) => !controllerOf(machine))) return;
  world.strike('delete the pool');
  world.management.delete(MachineDeployments, { name: POOL });
}

export function choose(world: PoolWorld, { metadata: { name } }: Machine): void {
  world.strike(`choose ${name} to leave`);
  world.management.update(Machines, name, { metadata: { annotations: { [Annotation.deleteMachine]: 'now' } } });
}

/** As cluster-autoscaler does it, in two requests. */
export async function scaleDownBy(world: PoolWorld, machine: Machine): Promise<void> {
  choose(world, machine);
  await world.clock.advance(world.random.pick([10, 200, 2 * SECOND]));
  scale(world, Math.max(0, (world.pool?.spec.replicas ?? 0) - 1));
}
