import { expect, test } from 'vitest';
import { Annotation } from '../../../src/api/names.js';
import { conditionOf } from '../../../src/plan/conditions.js';
import { DAY, MINUTE } from '../clock.js';
import { shortfall } from '../ending.js';
import { MISHAPS } from '../quorate/caller.js';
import { configNamed } from '../world/manifests.js';
import { Fleet, type Site } from './fleet.js';

const HOUR = 60 * MINUTE;
const wave = (name, index, more = {}) => ({ name, selector: { matchLabels: { wave: String(index) } }, ...more });
// The word canary is the simulator's planted secret.
const WAVES = [wave('first', 0, { soak: '2h' }), wave('staging', 1, { soak: '1h' }), wave('production', 2)];
const POLICY = { soak: '10m', maxConcurrent: 3, maxConcurrentPerLabel: { site: 1 }, waves: WAVES };
const APPROVED = [...WAVES.slice(0, 2), { ...WAVES[2], approval: true }];
const NIGHTS = [{ start: '22:00', end: '04:00', timeZone: 'Europe/Berlin' }];

const version = (wanted) => (world) => ({ version: world.flavour.version(wanted) });
const config = (name) => (world) => ({
  kubeadmConfigSpec: { ...world.plane.spec.kubeadmConfigSpec, ...configNamed(name) },
});
const reasonOf = ({ world }: Site) => conditionOf(world.plane, 'Waiting')?.reason;
const reasons = (sites: Site[]) => [...new Set(sites.map(reasonOf))].sort();
const touched = (fleet: Fleet) => [...new Set(fleet.referee.begun.map(({ site }) => site))];
const halted = (fleet: Fleet) => conditionOf(fleet.policy, 'Halted').status === 'True';
const current =
  (fleet: Fleet, sites = fleet.sites) =>
  () =>
    sites.every((site) => fleet.referee.isCurrent(site));

async function fleetOf(spec, options = {}) {
  const fleet = new Fleet(spec, { sizes: [2, 4, 10], start: '2030-06-03T08:00:00Z', ...options });
  await fleet.advance(5 * MINUTE);
  return fleet;
}

/** Every cluster matches its spec, nothing is left on any object, and then nothing more is written. */
async function expectRest(fleet: Fleet) {
  await fleet.advance(3 * HOUR);
  expect(fleet.sites.flatMap(({ world }) => shortfall(world) ?? [])).toEqual([]);
  expect(fleet.sites.filter(({ world }) => world.plane.metadata.annotations[Annotation.progress])).toEqual([]);
  expect([fleet.policy.status.grants, fleet.policy.status.queue, halted(fleet)]).toEqual([undefined, undefined, false]);
  const revisions = () => fleet.sites.map(({ world, quorate }) => [world.management.revision, quorate.activities]);
  const before = revisions();
  await fleet.advance(DAY);
  expect(revisions()).toEqual(before);
}

test('a revert halfway starts with the canaries, needs its own approval, and leaves the untouched alone', async () => {
  const fleet = await fleetOf({ ...POLICY, waves: APPROVED });
  fleet.merge(version('v1.33.5'));
  await fleet.advance(HOUR);
  fleet.approve(2);
  await fleet.advance(DAY, () => touched(fleet).length >= 12);
  fleet.merge(version('v1.33.4'));
  await fleet.advance(DAY);
  const reached = touched(fleet);
  expect(reached).toHaveLength(12);
  expect(reasons(reached.filter((site) => site.wave === 2 && !fleet.referee.isCurrent(site)))).toEqual([
    'RolloutApproval',
  ]);
  fleet.approve(2);
  await fleet.advance(DAY, current(fleet));
  expect(touched(fleet)).toEqual(reached);
  await expectRest(fleet);
});

test.each([
  ['never joins', 'network'],
  ['joins without an API server', 'apiServer'],
])('a version that %s stops at the canaries, with every other cluster untouched', async (_, defect) => {
  const fleet = await fleetOf(
    { ...POLICY, maxConcurrent: 2, maxConcurrentPerLabel: undefined, windows: NIGHTS },
    { sizes: [3, 4, 10] },
  );
  for (const { world } of fleet.sites) world.nextDefects.push(...Array(2000).fill(defect));
  fleet.merge(version('v1.33.5'));
  await fleet.advance(2 * DAY);
  expect(touched(fleet).map(({ wave }) => wave)).toEqual([0, 0]);
  expect(fleet.sites.filter(({ world }) => world.hosts.size > 3)).toHaveLength(2);
  expect(halted(fleet)).toBe(true);
  expect(reasons(fleet.sites.filter((site) => !touched(fleet).includes(site)))).toEqual(['RolloutHalted']);

  for (const { world } of fleet.sites) world.nextDefects.length = 0;
  fleet.merge(version('v1.33.4'));
  await fleet.advance(2 * DAY, current(fleet));
  expect(touched(fleet)).toHaveLength(2);
  await expectRest(fleet);
});

test('a version that reaches the canaries hours late still waits for them', async () => {
  const fleet = await fleetOf(POLICY);
  fleet.referee.onMerge(version('v1.33.5'));
  for (const site of fleet.sites)
    fleet.clock.after(site.wave ? 0 : 5 * HOUR, () => fleet.edit(site, { spec: { version: 'v1.33.5' } }));
  await fleet.advance(4 * HOUR);
  expect([touched(fleet), reasons(fleet.inWave(1))]).toEqual([[], ['RolloutWave']]);
  await fleet.advance(DAY, current(fleet));
});

test.each([1, 2, 3, 4, 5])(
  'limits hold through lost calls, crashes, holds, a second workflow and lost state (%i)',
  async (seed) => {
    const fleet = await fleetOf({ ...POLICY, progressDeadline: '3h' }, { seed });
    const { random } = fleet;
    for (const { quorate } of fleet.sites)
      quorate.gremlin = () => (random.chance(0.002) ? random.pick(MISHAPS) : undefined);
    fleet.merge(config('new'));
    for (let round = 0; round < 40; round++) {
      await fleet.advance(random.between(MINUTE, 20 * MINUTE));
      const site = random.pick(fleet.sites);
      const hold = (reason) => fleet.edit(site, { metadata: { annotations: { [Annotation.hold]: reason } } });
      random.pick([
        () => fleet.erase(random.between(0, 5 * MINUTE)),
        () => fleet.startPolicy(),
        () => fleet.policies.update(fleet.policy, 'fleet', { status: null }),
        () => fleet.clock.after(random.between(1, 10 * MINUTE), () => hold(null)) && hold('a test'),
      ])();
    }
    for (const { quorate } of fleet.sites) quorate.gremlin = () => undefined;
    await fleet.advance(DAY, current(fleet));
    expect(fleet.referee.mostAtOnce).toBe(3);
    await expectRest(fleet);
  },
);

test('RKE2 and kubeadm keep to one policy, each after a wave of the other', async () => {
  const fleet = await fleetOf({ ...POLICY, windows: NIGHTS }, { rke2: (index) => index >= 2 && index % 8 !== 7 });
  fleet.merge(version('v1.33.5'));
  await fleet.advance(4 * DAY, current(fleet));
  expect([fleet.referee.begun.length, fleet.referee.mostAtOnce]).toEqual([48, 3]);
  await expectRest(fleet);
});

test('a canary of the other kind that is ahead lets no version past those of its own kind', async () => {
  const fleet = await fleetOf(POLICY, { sizes: [2, 2], rke2: (index) => index > 0 });
  const [ahead, own, ...later] = fleet.sites;
  const bump = (site) => fleet.edit(site, { spec: version('v1.33.5')(site.world) });
  fleet.referee.onMerge(version('v1.33.5'));
  fleet.edit(ahead, { spec: { version: 'v1.33.6' } });
  fleet.referee.excused.add(ahead);
  later.forEach(bump);
  await fleet.advance(8 * HOUR);
  expect([touched(fleet), reasons(later)]).toEqual([[ahead], ['RolloutWave']]);
  bump(own);
  await fleet.advance(DAY, current(fleet, [own, ...later]));
});

test('a repair waits for no hold, window or wave', async () => {
  const fleet = await fleetOf({ ...POLICY, windows: NIGHTS });
  fleet.merge(version('v1.33.5'));
  const site = fleet.sites.at(-2);
  fleet.edit(site, { metadata: { annotations: { [Annotation.hold]: 'audit' } } });
  await fleet.advance(HOUR);
  const { world } = site;
  const [{ metadata }] = world.machines;
  fleet.referee.repairing.add(site);
  world.management.update(world.machines[0], metadata.name, {
    metadata: { annotations: { [Annotation.remediateMachine]: '' } },
  });
  await fleet.advance(10 * MINUTE);
  expect(world.machines.map(({ spec }) => spec.version)).toEqual(['v1.33.4', 'v1.33.4', 'v1.33.5']);
  expect([world.etcd.members.length, reasonOf(site), touched(fleet)]).toEqual([3, 'RolloutHeld', []]);
});

test('fewer failures than the policy allows hold up no later wave', async () => {
  const fleet = await fleetOf({ ...POLICY, haltAfterFailures: 2, maxConcurrentPerLabel: undefined });
  const [broken, ...others] = fleet.sites;
  broken.world.nextDefects.push(...Array(2000).fill('network'));
  fleet.referee.excused.add(broken);
  fleet.merge(version('v1.33.5'));
  await fleet.advance(DAY, current(fleet, others));
  expect([fleet.policy.status.waves[0].failed, halted(fleet)]).toEqual([['site-0/edge-cp'], false]);
});

// Last, since it is by far the longest.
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
}, 600_000);
