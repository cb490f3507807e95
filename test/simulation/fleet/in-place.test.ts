import { expect, test } from 'vitest';
import { DAY } from '../clock.js';
import { APPROVED, begun, finish, fleetOf, halted, NIGHTS, POLICY, reasons, version } from './stories.js';

async function extendedFleet(spec) {
  const fleet = await fleetOf(spec, { sizes: [1, 2, 2] });
  for (const { world } of fleet.sites) world.updater.install('Fail');
  return fleet;
}

test('in-place updates keep to the waves, turns, soaks, windows and approvals', async () => {
  const fleet = await extendedFleet({ ...POLICY, waves: APPROVED, windows: NIGHTS });
  fleet.merge(version('v1.33.5'));
  await fleet.advance(3 * DAY);
  expect(begun(fleet)).toEqual([3, 3, 3, 0, 0]);
  await fleet.approve(2);
  await finish(fleet);
  expect(fleet.sites.map(({ world }) => world.hosts.size)).toEqual([3, 3, 3, 3, 3]);
});

test('an in-place update that never ends halts the policy', async () => {
  const fleet = await extendedFleet(POLICY);
  fleet.sites[0].world.updater.mode = 'hang';
  fleet.merge(version('v1.33.5'));
  await fleet.advance(DAY / 4);
  expect([halted(fleet), begun(fleet)]).toEqual([true, [1, 0, 0, 0, 0]]);
  expect(reasons(fleet.sites)).toEqual(['InPlaceUpdate', 'RolloutHalted']);
});
