import { expect, test } from 'vitest';
import { same } from '../../../src/objects/compare.js';
import { progressOf } from '../../../src/rollout-policy/turn.js';
import { DAY, MINUTE, SECOND } from '../clock.js';
import { happen } from '../events.js';
import type { Site } from './fleet.js';
import { current, expectRest, fleetOf, HOUR, halted, reasonOf, touched, version, WAVES } from './stories.js';

const namesOf = ({ world }: Site) => world.machines.map(({ metadata }) => metadata.name).join(' ');
const healthySince = ({ world }: Site) => progressOf(world.plane)?.healthySince;

/** The canary is 90 minutes into its wave's two hours, so a soak that starts again misses the deadline. */
async function proving(options = {}) {
  const fleet = await fleetOf({ waves: WAVES.slice(0, 2) }, { sizes: [1, 1], ...options });
  const [canary] = fleet.sites;
  fleet.merge(version('v1.33.5'));
  await fleet.advance(HOUR, () => progressOf(canary.world.plane)?.left === 0 && healthySince(canary) !== undefined);
  await fleet.advance(90 * MINUTE);
  return { fleet, canary, since: healthySince(canary), last: namesOf(canary).split(' ').at(-1) };
}

test.each([
  ['kubeadm', '0s'],
  ['kubeadm', '30s'],
  ['rke2', '30s'],
])('a soak of %s goes on while every kubelet restarts twice, %s apart', async (distro, gap) => {
  const { fleet, canary, since } = await proving({ rke2: () => distro === 'rke2' });
  for (const _ of [1, 2]) {
    happen(canary, `restart the kubelets of ${namesOf(canary)}, ${gap} apart`);
    await fleet.advance(5 * MINUTE);
  }
  expect(healthySince(canary)).toBe(since);
  await fleet.advance(22 * MINUTE);
  expect([touched(fleet), halted(fleet)]).toEqual([fleet.sites, false]);
  await fleet.advance(DAY, current(fleet));
  await expectRest(fleet);
});

test.each([
  ['a kubelet restart', 'keep the Node ready through a kubelet restart on', true],
  ['a time when the Node was not ready', 'restart the kubelet of', false],
  ['a crash', 'restart kube-controller-manager on', false],
])('%s that nobody saw is told by what it has left', async (_, event, goesOn) => {
  const { fleet, canary, since, last } = await proving();
  fleet.erase(5 * MINUTE);
  happen(canary, `${event} ${last}`);
  await fleet.advance(10 * MINUTE);
  expect(healthySince(canary) === since).toBe(goesOn);
});

test.each([
  ['a pod that keeps crashing', 'restart kube-scheduler on $'],
  ['a controller manager that keeps crashing', 'restart kube-controller-manager on $'],
  [
    'an API server that keeps failing its probe for some seconds',
    'fail the readiness probe of kube-apiserver on $ for 10s',
  ],
  ['a kubelet that keeps restarting', 'restart the kubelet of $'],
])('%s fails the soak, and halts the next wave', async (_, event) => {
  const { fleet, canary, last } = await proving();
  for (let round = 0; round < 20; round++) {
    happen(canary, event.replace('$', last));
    await fleet.advance(5 * MINUTE);
  }
  expect([touched(fleet), halted(fleet)]).toEqual([[canary], true]);
});

test('no soak ends while it is open whether a pod has failed', async () => {
  const { fleet, canary, since, last } = await proving();
  await fleet.advance(Date.parse(since) + 2 * HOUR - 20 * SECOND - fleet.clock.now);
  happen(canary, `fail the readiness probe of kube-apiserver on ${last} for 10s`);
  await fleet.advance(10 * MINUTE);
  expect(touched(fleet)).toEqual([canary]);
  expect(Date.parse(healthySince(canary)) - Date.parse(since)).toBe(2 * HOUR - 10 * SECOND);
});

test('a rollout at its gate keeps its turn through a kubelet restart', async () => {
  const fleet = await fleetOf({ gates: ['backup'] }, { sizes: [2] });
  fleet.merge(version('v1.33.5'));
  await fleet.advance(20 * MINUTE);
  const reasons = fleet.sites.map(reasonOf);
  expect(reasons.toSorted()).toEqual(['RolloutGate', 'RolloutTurn']);
  const [holder, grants] = [fleet.sites[reasons.indexOf('RolloutGate')], fleet.policy.status.grants];
  const seen = [];
  fleet.policies.onChange(({ status }) => seen.push(status.grants));
  happen(holder, 'restart the kubelets of m1 m2 m3, 8s apart');
  await fleet.advance(5 * MINUTE);
  expect(seen.filter((other) => !same(other, grants))).toEqual([]);
  expect(fleet.sites.map(reasonOf)).toEqual(reasons);
});
