// One activity beside the workflow and the watcher, at a pace that no scenario's words can set.
import { expect, test } from 'vitest';
import { Observer } from '../../activities/control-plane/observer.js';
import { Machines } from '../../src/api/machine.js';
import { refOf } from '../../src/api/objects.js';
import { conditionOf } from '../../src/objects/conditions.js';
import { SECOND } from './clock.js';
import { happen } from './events.js';
import { Attempt } from './quorate/attempt.js';
import { SETTINGS } from './quorate/plane-engine.js';
import { Quorate } from './quorate/quorate.js';
import { PLAIN } from './world/manifests.js';
import { World } from './world/world.js';

test("a step that keeps its read of the workload cluster does not undo a later report of a Machine's health", async () => {
  const world = new World(PLAIN);
  const stage = { world, quorate: new Quorate(world) };
  await world.clock.advance(20 * SECOND);
  const seen = [];
  world.management.onChange(() => {
    const { status } = conditionOf(world.management.get(Machines, 'm2'), 'SchedulerPodHealthy');
    if (status !== (seen.at(-1) ?? 'True')) seen.push(status);
  });

  const nothing = () => undefined;
  const observer = new Observer(new Attempt(world, nothing, nothing), SETTINGS);
  const step = observer.step('recordCertificateExpiry', refOf(world.plane), true, async () => {
    happen(stage, 'crash kube-scheduler on m2');
    await world.clock.sleep(4 * SECOND);
    expect(seen).toEqual(['False']);
    return 'done';
  });
  await Promise.all([step, world.clock.advance(10 * SECOND)]);
  expect(await step).toMatchObject({ result: 'done' });
  expect(seen).toEqual(['False']);
});
