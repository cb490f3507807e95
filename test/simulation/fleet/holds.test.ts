import { expect, test } from 'vitest';
import { DAY, MINUTE } from '../clock.js';
import type { Holdable } from './operator.js';
import {
  APPROVED,
  begun,
  finish,
  fleetOf,
  HOUR,
  halted,
  NIGHTS,
  reasonOf,
  repair,
  version,
  versionsOf,
  WAVES,
} from './stories.js';

const [OLD, NEW] = ['v1.33.4', 'v1.33.5'];
const PACED = { soak: '10m', waves: [{ ...WAVES[0], soak: '30m' }, WAVES[1]] };
const TARGETS = ['a control plane', 'the policy'];

test.each(TARGETS)('holds on %s stack, and each person lifts only their own', async (which) => {
  const fleet = await fleetOf(PACED, { sizes: [1, 2] });
  const [{ operator }, [canary]] = [fleet, fleet.sites];
  const target: Holdable = which === 'the policy' ? 'policy' : canary;
  fleet.merge(version(NEW));
  await fleet.advance(HOUR, () => begun(fleet)[0] === 1);
  const holds = [['alice'], ['bob'], ['carol', 'INC-42']];
  for (const [by, name] of holds) operator.hold(target, by, name);
  for (const [by, name] of target === 'policy' ? holds.toReversed() : holds) {
    await fleet.advance(2 * HOUR);
    expect([begun(fleet), reasonOf(canary), halted(fleet)]).toEqual([[1, 0, 0], 'RolloutHeld', false]);
    expect(fleet.policy.status.grants).toBeUndefined();
    operator.resume(target, by, name);
  }
  await finish(fleet);
});

test('a hold on the policy stops those that have a turn while its workflow is dead, and no repair', async () => {
  const fleet = await fleetOf({ soak: '10m', maxConcurrent: 2 }, { sizes: [3] });
  fleet.merge(version(NEW));
  await fleet.advance(HOUR, () => begun(fleet).join() === '0,1,1');
  fleet.stopPolicy();
  fleet.operator.hold('policy', 'alice');
  await fleet.advance(MINUTE * 20);
  await repair(fleet, fleet.sites[0]);
  await fleet.advance(HOUR);
  expect([begun(fleet), fleet.policy.status.grants.length]).toEqual([[0, 1, 1], 2]);
  expect(fleet.sites.map(reasonOf)).toEqual(Array(3).fill('RolloutHeld'));
  expect(versionsOf(fleet.sites[0])).toEqual({ m2: OLD, m3: OLD, m4: OLD });
  fleet.operator.resume('policy', 'alice');
  await fleet.advance(MINUTE);
  expect(begun(fleet)).toEqual([0, 2, 2]);
  fleet.startPolicy();
  await finish(fleet);
});

test('a hold on the policy takes back the turn of a control plane that has not seen the hold', async () => {
  const fleet = await fleetOf({ soak: '10m' }, { sizes: [1] });
  fleet.merge(version(NEW));
  await fleet.advance(HOUR, () => reasonOf(fleet.sites[0]) === 'RolloutSoak');
  fleet.sites[0].quorate.erase(20 * MINUTE);
  fleet.operator.hold('policy', 'alice');
  await fleet.advance(MINUTE);
  expect(fleet.policy.status.grants).toBeUndefined();
  fleet.operator.resume('policy', 'alice');
  await finish(fleet);
});

test('an override takes one control plane past holds, a halt, the window, its approval and its turn', async () => {
  const fleet = await fleetOf({ soak: '10m', windows: NIGHTS, waves: APPROVED }, { sizes: [1, 1, 2] });
  const [{ operator }, [canary, , urgent]] = [fleet, fleet.sites];
  canary.world.nextDefects.push(...Array(2000).fill('network'));
  fleet.merge(version(NEW));
  await fleet.advance(DAY);
  for (const target of [urgent, 'policy'] as const) operator.hold(target, 'alice', 'freeze');
  await fleet.advance(MINUTE);
  const [tries] = begun(fleet);
  expect([halted(fleet), begun(fleet).slice(1), tries > 0]).toEqual([true, [0, 0, 0], true]);
  await operator.override(urgent);
  await fleet.advance(15 * MINUTE);
  expect([Object.values(versionsOf(urgent)), begun(fleet).slice(1)]).toEqual([
    [NEW, NEW, NEW],
    [0, 3, 0],
  ]);

  canary.world.nextDefects.length = 0;
  fleet.merge(version('v1.33.6'));
  await fleet.advance(HOUR);
  expect(reasonOf(urgent)).toBe('RolloutHeld');
  for (const target of [urgent, 'policy'] as const) operator.resume(target, 'alice', 'freeze');
  await fleet.advance(3 * DAY, () => reasonOf(urgent) === 'RolloutApproval');
  await fleet.approve(2);
  await finish(fleet);
});

/** The last site waits for an approval that nobody gives. */
async function unapproved() {
  const fleet = await fleetOf({ waves: [PACED.waves[0], { ...WAVES[1], approval: true }] }, { sizes: [1, 2] });
  const site = fleet.sites[2];
  fleet.merge(version(NEW));
  await fleet.advance(DAY, () => reasonOf(site) === 'RolloutApproval');
  return { fleet, site, operator: fleet.operator };
}

test.each(TARGETS)('a newer hold on %s ends an override for good', async (which) => {
  const { fleet, site, operator } = await unapproved();
  const target: Holdable = which === 'the policy' ? 'policy' : site;
  await operator.override(site);
  await fleet.advance(MINUTE, () => begun(fleet)[2] === 1);
  operator.hold(target, 'bob', 'INC-43');
  await fleet.advance(HOUR);
  expect([begun(fleet), reasonOf(site)]).toEqual([[3, 0, 1], 'RolloutHeld']);
  operator.resume(target, 'bob', 'INC-43');
  await fleet.advance(HOUR);
  expect([begun(fleet), reasonOf(site)]).toEqual([[3, 0, 1], 'RolloutApproval']);
  await fleet.approve(1);
  await finish(fleet);
});

test('a hold on the policy ends an override although it is lifted before anything has seen it', async () => {
  const { fleet, site, operator } = await unapproved();
  fleet.erase(10 * MINUTE);
  await operator.override(site);
  await fleet.advance(MINUTE);
  operator.hold('policy', 'bob');
  await fleet.advance(MINUTE);
  operator.resume('policy', 'bob');
  await fleet.advance(HOUR);
  expect([begun(fleet), reasonOf(site)]).toEqual([[3, 0, 0], 'RolloutApproval']);
  await fleet.approve(1);
  await finish(fleet);
});

test.each([
  ['a later version', { version: 'v1.33.6' }],
  ['a field that replaces no Machine', { machineTemplate: { spec: { deletion: { nodeDrainTimeoutSeconds: 60 } } } }],
])('an edit of the spec ends an override, and no repair brings it in: %s', async (_, spec) => {
  const { fleet, site, operator } = await unapproved();
  fleet.erase(2 * MINUTE);
  await operator.override(site);
  fleet.edit(site, { spec });
  await repair(fleet, site);
  await fleet.advance(HOUR);
  expect([begun(fleet), versionsOf(site)]).toEqual([[3, 0, 0], { m2: OLD, m3: OLD, m4: OLD }]);
  fleet.edit(site, { spec: { version: NEW } });
  await fleet.advance(HOUR);
  await fleet.approve(1);
  await finish(fleet);
});

test('a repair under an override makes the new version, and one after its end what the Machines run', async () => {
  const { fleet, site, operator } = await unapproved();
  const other = fleet.sites[1];
  fleet.erase(MINUTE);
  for (const one of [site, other]) await operator.override(one);
  operator.hold(other, 'bob', 'INC-43');
  await repair(fleet, site, other);
  expect([Object.keys(versionsOf(site))[0], Object.values(versionsOf(site))]).toEqual(['m4', [NEW, NEW, NEW]]);
  expect(versionsOf(other)).toEqual({ m2: OLD, m3: OLD, m4: OLD });
  operator.resume(other, 'bob', 'INC-43');
  await fleet.approve(1);
  await finish(fleet);
});
