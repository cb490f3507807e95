// What a seed picks: the pool, and the events that befall it.
import { Secrets } from '../../../src/api/core.js';
import { isDeleting } from '../../../src/api/objects.js';
import { timestamp } from '../../../src/objects/conditions.js';
import { MINUTE, SECOND } from '../clock.js';
import type { Random } from '../random.js';
import * as edits from './edits.js';
import * as faults from './faults.js';
import { BROKEN, FIRST_VERSION, type Setup } from './manifests.js';
import type { Workflows } from './workflows.js';

/** It may return what undoes it. */
type Event = () => Promise<void> | (() => void) | void;

export function randomSetup(random: Random): Setup {
  const [maxSurge, maxUnavailable] = random.pick([
    [undefined, undefined],
    [undefined, undefined],
    [0, 1],
    [1, 1],
    [2, 0],
    [0, 2],
    ['25%', '25%'],
    ['50%', 0],
    [0, '10%'],
    ['100%', '50%'],
  ]);
  return {
    replicas: random.pick([1, 2, 2, 3, 3, 3, 4, 5]),
    strategy: random.chance(0.1) ? 'OnDelete' : 'RollingUpdate',
    maxSurge,
    maxUnavailable,
    order: random.pick([undefined, 'Random', 'Newest', 'Oldest']),
    minReadySeconds: random.chance(0.2) ? 30 : undefined,
    maxInFlight: random.pick([undefined, undefined, 1, '50%']),
    healthCheck: random.chance(0.5),
  };
}

/** What befalls a host between its boot data and its Node. */
export function randomBootEvent(workflows: Workflows): Event {
  const { world } = workflows;
  const { random, clock } = world;
  const token = random.pick(world.workload.list(Secrets));
  return random.pick<Event>([
    () => token && faults.deleteToken(world, token.metadata.name),
    () => faults.takeTemporalDown(workflows, random.pick([2, 14, 30]) * MINUTE, random.chance(0.4)),
    () => faults.cutOff(workflows, random.pick([2, 25]) * MINUTE),
    () => faults.restore(workflows),
    async () => {
      edits.pauseCluster(world, true);
      await clock.advance(random.pick([2, 30]) * MINUTE);
      edits.pauseCluster(world, false);
    },
  ]);
}

export function randomEvent(workflows: Workflows): Event {
  const { world } = workflows;
  const { random, clock, provider, controlPlane } = world;
  const perhaps = (undo: () => void): (() => void) | undefined => (random.chance(0.5) ? undo : undefined);
  // The newest is the one most likely to be in the middle of something.
  const oneOf = <T>(items: T[]): T | undefined => (random.chance(0.4) ? items.at(-1) : random.pick(items));
  const machine = oneOf(world.machines.filter((one) => !isDeleting(one)));
  const host = machine && world.hostOf(machine);
  const holdName = random.pick([undefined, 'INC-42']);

  const rollouts: Event[] = [
    () => {
      edits.setHosts(world, random.pick(['b', 'c']));
      return perhaps(() => edits.setHosts(world, 'a'));
    },
    () => {
      edits.setConfig(world, 'y');
      return perhaps(() => edits.setConfig(world, 'x'));
    },
    () => {
      edits.setHosts(world, BROKEN);
      return perhaps(() => edits.setHosts(world, random.pick(['a', 'b'])));
    },
    () => {
      edits.setVersion(world, random.pick(['v1.33.5', 'v1.33.5', 'v1.34.3']));
      return perhaps(() => edits.setVersion(world, FIRST_VERSION));
    },
    () => {
      const after = timestamp(clock.now + random.pick([0, 5 * SECOND, MINUTE]));
      edits.edit(world, `set rollout.after ${after}`, { rollout: { after } });
    },
    () => {
      if (controlPlane.version !== FIRST_VERSION) return;
      world.strike('upgrade the control plane to v1.34.3');
      controlPlane.upgrade('v1.34.3', random.pick([20 * SECOND, 4 * MINUTE]));
      if (random.chance(0.6)) edits.setVersion(world, 'v1.34.3');
    },
  ];
  const changes: Event[] = [
    () => edits.scale(world, random.between(1, 6)),
    () => edits.scale(world, random.between(1, 4)),
    () => machine && edits.scaleDownBy(world, machine),
    () => machine && edits.scaleDownBy(world, machine),
    () => {
      edits.scale(world, 0);
      return perhaps(() => edits.scale(world, world.setup.replicas));
    },
    () => {
      edits.pauseRollout(world, true);
      return perhaps(() => edits.pauseRollout(world, false));
    },
    async () => {
      edits.hold(world, holdName);
      if (random.chance(0.6)) await random.pick(rollouts)();
    },
    () => {
      edits.hold(world, holdName);
      return () => edits.resume(world, 'unnamed', holdName);
    },
    () => {
      edits.pauseCluster(world, true);
      return () => edits.pauseCluster(world, false);
    },
    () => (random.chance(0.4) ? edits.deletePool(world) : faults.restore(workflows)),
  ];
  const harms: Event[] = [
    () => host && faults.power(world, host, false),
    () => {
      if (!host) return;
      faults.power(world, host, false);
      return () => faults.power(world, host, true);
    },
    () => machine && edits.deleteMachine(world, machine),
    () => {
      world.note('>', 'the next host boots for more than an hour');
      provider.slowBoots++;
      if (random.chance(0.7)) edits.scale(world, (world.pool?.spec.replicas ?? 0) + 1);
    },
  ];
  const outages: Event[] = [
    () => faults.cutOff(workflows, random.pick([20 * SECOND, 4 * MINUTE, 7 * MINUTE, 25 * MINUTE])),
    () => faults.cutOff(workflows, random.pick([40 * SECOND, 7 * MINUTE]), random.chance(0.5)),
    () => faults.takeTemporalDown(workflows, random.pick([20 * SECOND, 14 * MINUTE, 30 * MINUTE]), random.chance(0.4)),
    () => faults.runSecondWorkflow(workflows, random.pick([20 * SECOND, 5 * MINUTE])),
  ];
  return random.pick(random.pick([rollouts, rollouts, changes, changes, harms, outages]));
}
