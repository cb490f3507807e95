// Stories that chance tells too seldom.
import { expect, test } from 'vitest';
import { Secrets } from '../../../src/api/core.js';
import { MachineSets } from '../../../src/api/pool.js';
import { MINUTE, SECOND } from '../clock.js';
import { Random } from '../random.js';
import { ModelMachines } from '../world/manifests.js';
import { choose, deleteMachine, hold, resume, scale, setHosts, setVersion } from './edits.js';
import { cutOff, power, restore, takeTemporalDown } from './faults.js';
import type { Setup } from './manifests.js';
import { converge } from './story.js';
import { Workflows } from './workflows.js';
import { PoolWorld } from './world.js';

async function play(setup: Partial<Setup>, story: (world: PoolWorld, workflows: Workflows) => Promise<void>) {
  for (const seed of [1, 2, 3]) {
    const world = new PoolWorld(
      { replicas: 1, strategy: 'RollingUpdate', healthCheck: false, ...setup },
      new Random(seed),
    );
    const workflows = new Workflows(world);
    await world.clock.advance(3 * MINUTE);
    await story(world, workflows);
    await converge(workflows);
    expect(world.invariants.violation, world.transcript.join('\n')).toBeUndefined();
  }
}

test('a scale-down spares the host that joined while Temporal was down', () =>
  play({}, async (world, workflows) => {
    world.provider.slowBoots = 1;
    scale(world, 3);
    await world.clock.advance(MINUTE, () => world.provider.hosts.size === 3);
    takeTemporalDown(workflows, 2 * MINUTE, false);
    scale(world, 2);
  }));

test('a Machine that is deleted right after a restore leaves no boot data', () =>
  play({ replicas: 2 }, async (world, workflows) => {
    await restore(workflows);
    deleteMachine(world, world.machines[0]);
  }));

test('an attempt that stood still across a revert leaves no Machine marked as outdated', () =>
  play({ replicas: 2, strategy: 'OnDelete' }, async (world, workflows) => {
    setHosts(world, 'b');
    await world.clock.advance(MINUTE);
    let frozen = false;
    workflows.gremlin = (call) => {
      if (frozen || call !== 'list') return undefined;
      frozen = true;
      return 'freeze';
    };
    // Only the pool watches its sets.
    const [set] = world.management.list(MachineSets);
    world.management.update(set, set.metadata.name, { metadata: { annotations: { touched: 'yes' } } });
    await world.clock.advance(MINUTE, () => frozen);
    setHosts(world, 'a');
  }));

test('a rollout takes a dead Machine before a chosen one that has just come back', () =>
  play({ replicas: 3, maxSurge: 0, maxUnavailable: 1, minReadySeconds: 30 }, async (world) => {
    const [back, dead] = world.machines.map((machine) => world.hostOf(machine));
    for (const host of [back, dead]) power(world, host, false);
    await world.clock.advance(MINUTE);
    power(world, back, true);
    await world.clock.advance(8 * SECOND);
    choose(world, world.machines[0]);
    setHosts(world, 'b');
  }));

test('another cluster at the address gets no token, and its lack of Nodes costs no Machine', () =>
  play({ replicas: 2, healthCheck: true }, async (world, workflows) => {
    const serving = world.machines.map(({ metadata }) => metadata.name);
    scale(world, 3);
    await world.clock.advance(MINUTE, () => world.machines.length === 3);
    cutOff(workflows, 20 * MINUTE, true);
    await world.clock.advance(25 * MINUTE);
    expect(world.otherCluster.list(Secrets)).toEqual([]);
    expect(world.machines.map(({ metadata }) => metadata.name)).toEqual(expect.arrayContaining(serving));
  }));

/** The image of each host, once a dead Machine has been repaired and the pool has grown by two. */
async function imagesAfterRepairAndGrowth(world: PoolWorld): Promise<string[]> {
  const [dead] = world.machines;
  power(world, world.hostOf(dead), false);
  await world.clock.advance(15 * MINUTE);
  expect(world.machines).not.toContainEqual(expect.objectContaining({ spec: dead.spec }));
  scale(world, world.pool.spec.replicas + 2);
  await world.clock.advance(10 * MINUTE);
  return world.management
    .list(ModelMachines)
    .map(({ spec }) => spec.image as string)
    .sort();
}

test('a held pool is repaired and grows with the template from before the edit, until its last hold is lifted', () =>
  play({ replicas: 2, healthCheck: true }, async (world) => {
    for (const name of [undefined, 'INC-42']) hold(world, name);
    setHosts(world, 'b');
    resume(world, 'unnamed');
    expect(await imagesAfterRepairAndGrowth(world)).toEqual(['a', 'a', 'a', 'a']);
  }));

test('a hold in the middle of a rollout replaces no further Machine, and makes no more of the new template', () =>
  play({ replicas: 3, healthCheck: true }, async (world) => {
    setHosts(world, 'b');
    await world.clock.advance(MINUTE, () => world.provider.hosts.size === 4);
    hold(world);
    await world.clock.advance(10 * MINUTE);
    expect(await imagesAfterRepairAndGrowth(world)).toEqual(['a', 'a', 'a', 'a', 'b']);
  }));

test('a hold keeps out a version whose MachineSet was made while the control plane was upgraded', () =>
  play({ replicas: 2, healthCheck: true }, async (world) => {
    world.controlPlane.upgrade('v1.33.5', 4 * MINUTE);
    setVersion(world, 'v1.33.5');
    await world.clock.advance(MINUTE);
    expect(world.management.list(MachineSets)).toHaveLength(2);
    hold(world);
    await imagesAfterRepairAndGrowth(world);
    expect(world.machines.map(({ spec }) => spec.version)).toEqual(Array(4).fill('v1.33.4'));
  }));
