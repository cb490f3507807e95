import { expect, test } from 'vitest';
import { Clusters } from '../../../src/api/cluster.js';
import { RolloutApprovals } from '../../../src/api/rollout-approval.js';
import { trailOf } from '../../../src/objects/audit.js';
import { DAY, MINUTE } from '../clock.js';
import { CLUSTER } from '../world/manifests.js';
import type { Fleet, Site } from './fleet.js';
import { begun, current, finish, fleetOf, HOUR, halted, reasonOf, reasons, version, WAVES } from './stories.js';

const FIRST = { ...WAVES[0], soak: '30m' };
const SECOND = { ...WAVES[1], soak: undefined };
const gateOf = (fleet: Fleet) => fleet.policy.status.waves[0].gate;

/** The canary has passed, and the two sites after it wait for `reason`. */
async function waitingFor(reason: string, waves: object[], role: Fleet['operator']['role'] = 'admin') {
  const fleet = await fleetOf({ soak: '10m', waves }, { sizes: [1, 2] });
  fleet.operator.role = role;
  fleet.merge(version('v1.33.5'));
  await fleet.advance(DAY, () => reasons(fleet.inWave(1)).join() === reason);
  return { fleet, operator: fleet.operator };
}
const atGate = (role?) => waitingFor('RolloutWaveGate', [{ ...FIRST, gate: 'smoke' }, SECOND], role);
const atApproval = (role?) => waitingFor('RolloutApproval', [FIRST, { ...SECOND, approval: true }], role);
const later = (fleet: Fleet) => begun(fleet)[1] + begun(fleet)[2];

test.each(['admin', 'approver'])('a gate that an %s fails halts what has begun, until it is opened', async (role) => {
  const { fleet, operator } = await atGate(role);
  await fleet.advance(2 * HOUR);
  expect([later(fleet), halted(fleet)]).toEqual([0, false]);
  await operator.decide('openGate', 0, gateOf(fleet).ticket);
  await fleet.advance(MINUTE, () => later(fleet) === 1);
  await operator.decide('failGate', 0);
  await fleet.advance(3 * HOUR);
  expect([later(fleet), halted(fleet), reasons(fleet.inWave(1))]).toEqual([1, true, ['RolloutHalted']]);
  await operator.decide('openGate', 0);
  await finish(fleet);
});

test.each(['openGate', 'failGate'] as const)(
  'a newer change shuts a gate again after %s, and the old ticket is of no use',
  async (action) => {
    const { fleet, operator } = await atGate();
    const { ticket } = gateOf(fleet);
    operator.hold('policy', 'alice');
    await operator.decide(action, 0, ticket);
    fleet.merge(version('v1.33.6'));
    await fleet.advance(15 * MINUTE);
    operator.resume('policy', 'alice');
    await fleet.advance(5 * MINUTE);
    expect(await operator.decide('openGate', 0)).toContain('has not finished and soaked');
    await fleet.advance(3 * HOUR);
    expect(await operator.decide('openGate', 0, ticket)).toContain('has changed since');
    operator.submit({ action: 'openGate', wave: 'first', tickets: [ticket] });
    await fleet.advance(HOUR);
    expect([begun(fleet), gateOf(fleet).state, halted(fleet)]).toEqual([[6, 0, 0], 'waiting', false]);
    await operator.decide('openGate', 0);
    await finish(fleet);
  },
);

test.each([
  ['by an admin', 'admin', false],
  ['through a RolloutApproval', 'approver', false],
  ["while the policy's workflow is dead", 'admin', true],
])('a revocation %s stops a rollout that has begun', async (_, role, dead) => {
  const { fleet, operator } = await atApproval(role);
  await fleet.approve(1);
  await fleet.advance(MINUTE, () => later(fleet) === 1);
  if (dead) fleet.stopPolicy();
  await operator.decide('revoke', 1);
  await fleet.advance(3 * HOUR);
  if (dead) fleet.startPolicy();
  await fleet.advance(MINUTE);
  expect([later(fleet), halted(fleet), fleet.policy.status.grants]).toEqual([1, false, undefined]);
  expect(reasons(fleet.inWave(1))).toEqual(['RolloutApproval']);
  await fleet.approve(1);
  await finish(fleet);
});

test.each(['admin', 'approver'] as const)(
  'a RolloutApproval that cannot be deleted takes effect once, and an %s can revoke it',
  async (role) => {
    const { fleet, operator } = await atApproval('approver');
    fleet.forbidsDeletion = true;
    const tickets = (await operator.decide('approve', 1)) as string[];
    await fleet.advance(MINUTE);
    expect(later(fleet)).toBe(1);
    // A job that is run twice. This one changes nothing, and so leaves nothing on the audit trail.
    operator.submit({ action: 'approve', wave: 'staging', tickets });
    await fleet.advance(MINUTE);
    operator.role = role;
    await operator.decide('revoke', 1);
    await fleet.advance(HOUR);
    expect([later(fleet), reasons(fleet.inWave(1))]).toEqual([1, ['RolloutApproval']]);

    await fleet.approve(1);
    await fleet.advance(DAY, current(fleet));
    expect(trailOf(fleet.policy).map(({ action }) => action)).toEqual(['approve', 'revoke', 'approve']);
    fleet.forbidsDeletion = false;
    await finish(fleet);
  },
);

test('a RolloutApproval that has waited for the workflow undoes no later revocation', async () => {
  const { fleet, operator } = await atApproval('approver');
  fleet.stopPolicy();
  await fleet.approve(1);
  operator.role = 'admin';
  await fleet.approve(1);
  await operator.decide('revoke', 1);
  await fleet.advance(MINUTE);
  fleet.startPolicy();
  await fleet.advance(HOUR);
  expect([later(fleet), fleet.policies.list(RolloutApprovals)]).toEqual([0, []]);
  await fleet.approve(1);
  await finish(fleet);
});

test('a RolloutApproval is for the rollouts that it names, and not for a later change', async () => {
  const { fleet } = await atApproval('approver');
  fleet.stopPolicy();
  await fleet.approve(1);
  fleet.merge(version('v1.33.6'));
  await fleet.advance(15 * MINUTE);
  fleet.startPolicy();
  await fleet.advance(4 * HOUR);
  expect([begun(fleet), reasons(fleet.inWave(1))]).toEqual([[6, 0, 0], ['RolloutApproval']]);
  await fleet.approve(1);
  await finish(fleet);
});

test("a policy and its waves select by the Clusters' labels, and follow when those change", async () => {
  const byCluster = ({ selector, ...wave }) => ({ ...wave, clusterSelector: selector });
  const relabel = ({ world }: Site, labels) => world.management.update(Clusters, CLUSTER, { metadata: { labels } });
  const waves = [FIRST, { ...SECOND, approval: true }].map(byCluster);
  const limits = { maxConcurrent: 3, maxConcurrentPerLabel: { site: 1 } };
  const spec = { clusterSelector: { matchLabels: { paced: 'yes' } }, soak: '5m', ...limits, waves };
  const fleet = await fleetOf(spec, { sizes: [1, 4], labelsClusters: true });
  const outsider = fleet.sites.at(-1);
  const [canary, moved] = fleet.sites;
  for (const site of fleet.sites.slice(0, -1)) relabel(site, { paced: 'yes' });
  fleet.referee.unpaced.add(outsider);
  fleet.merge(version('v1.33.5'));
  await fleet.advance(3 * HOUR);
  expect([begun(fleet), reasonOf(moved)]).toEqual([[3, 0, 0, 0, 3], 'RolloutApproval']);

  relabel(canary, { wave: null });
  fleet.referee.excused.add(canary);
  await fleet.advance(MINUTE / 2);
  expect(reasonOf(moved)).toBe('RolloutWaveEmpty');
  moved.wave = 0;
  relabel(moved, { wave: '0' });
  await fleet.advance(3 * HOUR);
  expect(begun(fleet)).toEqual([3, 3, 0, 0, 3]);

  fleet.sites[3].labels = { site: 'elsewhere' };
  relabel(fleet.sites[3], fleet.sites[3].labels);
  await fleet.approve(1);
  await fleet.advance(MINUTE);
  expect(begun(fleet)).toEqual([3, 3, 1, 1, 3]);
  await finish(fleet);
});
