import { expect, test } from 'vitest';
import { Deployments } from '../../../src/api/core.js';
import { Annotation } from '../../../src/api/names.js';
import { DAY, MINUTE } from '../clock.js';
import { MISHAPS } from '../quorate/caller.js';
import {
  APPROVED,
  config,
  current,
  expectRest,
  fleetOf,
  HOUR,
  halted,
  hold,
  move,
  NIGHTS,
  POLICY,
  reasonOf,
  reasons,
  repair,
  touched,
  version,
  versionsOf,
  WAVES,
} from './stories.js';

test('a revert halfway starts with the canaries, needs its own approval, and leaves the untouched alone', async () => {
  const fleet = await fleetOf({ ...POLICY, waves: APPROVED });
  fleet.merge(version('v1.33.5'));
  await fleet.advance(HOUR);
  await fleet.approve(2);
  await fleet.advance(DAY, () => touched(fleet).length >= 12);
  fleet.merge(version('v1.33.4'));
  await fleet.advance(DAY);
  const reached = touched(fleet);
  expect(reached).toHaveLength(12);
  expect(reasons(reached.filter((site) => site.wave === 2 && !fleet.referee.isCurrent(site)))).toEqual([
    'RolloutApproval',
  ]);
  await fleet.approve(2);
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
      random.pick([
        () => fleet.erase(random.between(0, 5 * MINUTE)),
        () => fleet.startPolicy(),
        () => fleet.policies.update(fleet.policy, 'fleet', { status: null }),
        () =>
          fleet.clock.after(random.between(1, 10 * MINUTE), () => hold(fleet, site, null)) &&
          hold(fleet, site, 'a test'),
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
  await repair(fleet, site);
  expect(versionsOf(site)).toEqual({ m2: 'v1.33.4', m3: 'v1.33.4', m4: 'v1.33.4' });
  expect([site.world.etcd.members.length, reasonOf(site), touched(fleet)]).toEqual([3, 'RolloutHeld', []]);
});

test.each([
  ['kubeadm', 'v1.33.4'],
  ['rke2', 'v1.33.4+rke2r1'],
])('a repair in %s brings in no version that waits for its approval', async (distro, old) => {
  const fleet = await fleetOf({ ...POLICY, waves: APPROVED }, { sizes: [1, 1, 1], rke2: () => distro === 'rke2' });
  const [site] = fleet.inWave(2);
  fleet.merge(version('v1.33.5'));
  await fleet.advance(DAY, () => reasonOf(site) === 'RolloutApproval');
  const before = Object.keys(versionsOf(site));
  await repair(fleet, site);
  expect(Object.keys(versionsOf(site)).filter((name) => !before.includes(name))).toHaveLength(1);
  expect([Object.values(versionsOf(site)), reasonOf(site)]).toEqual([[old, old, old], 'RolloutApproval']);

  await fleet.approve(2);
  await fleet.advance(DAY, current(fleet));
  await expectRest(fleet);
});

test('a repair makes the new version once the first Machine of the change has been allowed', async () => {
  const fleet = await fleetOf({ soak: '2h' }, { sizes: [1] });
  const [site] = fleet.sites;
  fleet.merge(version('v1.33.5'));
  await fleet.advance(HOUR, () => reasonOf(site) === 'RolloutSoak');
  await repair(fleet, site);
  expect(versionsOf(site)).toEqual({ m3: 'v1.33.4', m4: 'v1.33.5', m5: 'v1.33.5' });
});

test('a new CoreDNS image keeps to waves, soaks and approvals, and replaces no Machine', async () => {
  const fleet = await fleetOf({ ...POLICY, waves: APPROVED }, { sizes: [1, 1, 1] });
  const tags = () =>
    fleet.sites.map(
      ({ world }) => world.workload.get(Deployments, 'coredns').spec.template.spec.containers[0].image.split(':')[1],
    );
  fleet.merge(({ plane }) => ({
    kubeadmConfigSpec: { ...plane.spec.kubeadmConfigSpec, clusterConfiguration: { dns: { imageTag: 'v1.12.1' } } },
  }));
  await fleet.advance(2 * HOUR);
  expect([tags(), reasons(fleet.inWave(1))]).toEqual([['v1.12.1', 'v1.12.0', 'v1.12.0'], ['RolloutWave']]);
  await fleet.advance(DAY);
  expect([tags(), reasons(fleet.inWave(2))]).toEqual([['v1.12.1', 'v1.12.1', 'v1.12.0'], ['RolloutApproval']]);
  await fleet.approve(2);
  await fleet.advance(HOUR);
  expect([tags(), touched(fleet)]).toEqual([['v1.12.1', 'v1.12.1', 'v1.12.1'], []]);
  await expectRest(fleet);
});

test.each([
  ['is deleted', (fleet) => fleet.deletePolicy()],
  ['no longer selects it', (fleet) => fleet.applyPolicy({ selector: { matchLabels: { fleet: 'typo' } } })],
  ['is left behind by a move', move],
])('a rollout whose policy %s waits until a person lets it go, or the policy is back', async (_, lose) => {
  const fleet = await fleetOf({ ...POLICY, waves: APPROVED }, { sizes: [1, 1, 2], rke2: (index) => index === 3 });
  const waiting = fleet.inWave(2);
  const [freed, kept] = waiting;
  fleet.merge(version('v1.33.5'));
  await fleet.advance(DAY, () => reasons(waiting).join() === 'RolloutApproval');
  await lose(fleet);
  await fleet.advance(DAY);
  await repair(fleet, freed);
  expect([reasons(waiting), Object.values(versionsOf(freed))]).toEqual([['PolicyMissing'], Array(3).fill('v1.33.4')]);

  await fleet.resumeWithoutPolicy(freed);
  await fleet.advance(9 * MINUTE, () => touched(fleet).includes(freed));
  await fleet.advance(HOUR, current(fleet, [freed]));
  fleet.applyPolicy({ selector: { matchLabels: {} } });
  await fleet.advance(HOUR);
  expect(reasonOf(kept)).toBe('RolloutApproval');
  await fleet.approve(2);
  await fleet.advance(DAY, current(fleet));
  await expectRest(fleet);
});

test('a hold on a canary that soaks stops the next wave, and so does one that comes after that has begun', async () => {
  const fleet = await fleetOf(POLICY, { sizes: [1, 1] });
  const [canary, next] = fleet.sites;
  fleet.merge(version('v1.33.5'));
  await fleet.advance(DAY, current(fleet, [canary]));
  await fleet.advance(HOUR);
  hold(fleet, canary, 'errors are up');
  await fleet.advance(DAY);
  expect([touched(fleet), reasonOf(next)]).toEqual([[canary], 'RolloutWave']);

  hold(fleet, canary, null);
  await fleet.advance(HOUR, () => reasonOf(next) === 'RolloutSoak');
  hold(fleet, canary, 'and again');
  await fleet.advance(DAY);
  expect([fleet.referee.begun.length, reasonOf(next), halted(fleet)]).toEqual([4, 'RolloutWave', false]);
  hold(fleet, canary, null);
  await fleet.advance(DAY, current(fleet));
  await expectRest(fleet);
});

test('a wave that selects nothing stops those after it, until it is optional', async () => {
  const fleet = await fleetOf(POLICY, { sizes: [0, 1, 1] });
  fleet.merge(version('v1.33.5'));
  await fleet.advance(DAY);
  expect([touched(fleet), reasons(fleet.sites)]).toEqual([[], ['RolloutWaveEmpty']]);
  fleet.applyPolicy({ waves: [{ ...WAVES[0], optional: true }, ...WAVES.slice(1)] });
  await fleet.advance(DAY, current(fleet));
  await expectRest(fleet);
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

test('nothing begins before its gate is open, and windows follow a change of the clocks', async () => {
  const spec = { ...POLICY, windows: NIGHTS, gates: ['backup'] };
  const fleet = await fleetOf(spec, { sizes: [1, 1], start: '2030-03-30T20:00:00Z' });
  fleet.merge(version('v1.33.5'));
  await fleet.advance(1.5 * HOUR);
  expect([touched(fleet), reasons(fleet.inWave(0))]).toEqual([[], ['RolloutGate']]);
  fleet.runBackups();
  await fleet.advance(2 * HOUR);
  fleet.edit(fleet.sites[1], { metadata: { annotations: { [Annotation.hold]: 'until morning' } } });
  await fleet.advance(8 * HOUR);
  fleet.edit(fleet.sites[1], { metadata: { annotations: { [Annotation.hold]: null } } });
  await fleet.advance(DAY, current(fleet));
  const firstOf = (site) => new Date(fleet.referee.begun.find((one) => one.site === site).at).getUTCHours();
  expect(fleet.sites.map(firstOf)).toEqual([21, 20]);
});
