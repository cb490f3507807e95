import { expect, test, vi } from 'vitest';
import { restoreActivities } from '../../activities/restore/restore.js';
import { refOf } from '../../src/api/objects.js';
import { ClusterRestores } from '../../src/api/restore.js';
import { MINUTE, SECOND } from './clock.js';
import { happen } from './events.js';
import { Attempt } from './quorate/attempt.js';
import { SETTINGS } from './quorate/plane-engine.js';
import { Quorate } from './quorate/quorate.js';
import { PLAIN } from './world/manifests.js';
import { World } from './world/world.js';

test('an activity that stands still after reading its ClusterRestore takes no step of that phase', async () => {
  const world = new World(PLAIN);
  const stage = { world, quorate: new Quorate(world) };
  const restore = () => world.management.get(ClusterRestores, 'r1');
  await world.clock.advance(20 * SECOND);
  for (const event of ['back up', 'power off m1 m2', 'hold the join of m5 before boot']) happen(stage, event);
  happen(stage, 'quorate restore --even-with-quorum');
  await world.clock.advance(5 * MINUTE, () => restore().status?.phase === 'Init');

  const [mishaps, openStore] = [['freeze' as const], vi.fn()];
  const attempt = new Attempt(world, () => mishaps.pop(), vi.fn());
  const outcome = restoreActivities(attempt, SETTINGS, openStore).advanceRestore(refOf(restore())).catch(String);
  await world.clock.advance(2 * MINUTE);
  expect(restore().status.phase).toBe('ScaleUp');
  expect(await outcome).toContain('the ClusterRestore has changed');
  expect(openStore).not.toHaveBeenCalled();
});
