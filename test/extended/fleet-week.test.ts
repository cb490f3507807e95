import { expect, test } from 'vitest';
import { DAY, MINUTE } from '../simulation/clock.js';
import {
  APPROVED,
  current,
  expectRest,
  fleetOf,
  HOUR,
  NIGHTS,
  POLICY,
  reasons,
  version,
} from '../simulation/fleet/stories.js';

test('300 control planes take a week of nights, through a change of the clocks and erased workflows', async () => {
  const spec = { ...POLICY, soak: '30m', maxConcurrent: 20, windows: NIGHTS, gates: ['backup'], waves: APPROVED };
  // Berlin's clocks go forward in the night before Sunday the 31st.
  const start = '2030-03-27T09:00:00Z';
  const fleet = await fleetOf(spec, { sizes: [5, 45, 250], sites: 30, start });
  fleet.runBackups();
  fleet.merge(version('v1.33.5'));
  await fleet.advance(2 * DAY);
  expect(current(fleet, [...fleet.inWave(0), ...fleet.inWave(1)])()).toBe(true);
  expect(reasons(fleet.inWave(2))).toEqual(['RolloutApproval']);

  fleet.approve(2);
  await fleet.advance(14 * HOUR);
  expect(fleet.policy.status.grants).toHaveLength(20);
  fleet.erase(20 * MINUTE);
  await fleet.advance(6 * DAY, current(fleet));

  const { begun, mostAtOnce } = fleet.referee;
  expect([begun.length, mostAtOnce]).toEqual([900, 20]);
  expect(Math.round((fleet.clock.now - Date.parse(start)) / DAY)).toBeGreaterThanOrEqual(6);
  const firstOn = (day) => new Date(begun.find(({ at }) => at > Date.parse(`${day}T12:00Z`)).at).getUTCHours();
  expect([firstOn('2030-03-30'), firstOn('2030-03-31')]).toEqual([21, 20]);
  await expectRest(fleet);
});
