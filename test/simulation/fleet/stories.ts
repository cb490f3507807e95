// What the stories of a fleet have in common.
import { expect } from 'vitest';
import { Annotation } from '../../../src/api/names.js';
import { RolloutApprovals } from '../../../src/api/rollout-approval.js';
import { conditionOf, waitOrBlock } from '../../../src/objects/conditions.js';
import { DAY, MINUTE } from '../clock.js';
import { shortfall } from '../ending.js';
import { FAULTS } from '../events/faults.js';
import { configNamed } from '../world/manifests.js';
import { Fleet, type Site } from './fleet.js';

export const HOUR = 60 * MINUTE;
const wave = (name, index, more = {}) => ({ name, selector: { matchLabels: { wave: String(index) } }, ...more });
// The word canary is the simulator's planted secret.
export const WAVES = [wave('first', 0, { soak: '2h' }), wave('staging', 1, { soak: '1h' }), wave('production', 2)];
export const POLICY = { soak: '10m', maxConcurrent: 3, maxConcurrentPerLabel: { site: 1 }, waves: WAVES };
export const APPROVED = [...WAVES.slice(0, 2), { ...WAVES[2], approval: true }];
export const NIGHTS = [{ start: '22:00', end: '04:00', timeZone: 'Europe/Berlin' }];

export const version = (wanted) => (world) => ({ version: world.flavour.version(wanted) });
export const config = (name) => (world) => ({
  kubeadmConfigSpec: { ...world.plane.spec.kubeadmConfigSpec, ...configNamed(name) },
});
export const reasonOf = ({ world }: Site) => waitOrBlock(world.plane)?.reason;
export const reasons = (sites: Site[]) => [...new Set(sites.map(reasonOf))].sort();
export const versionsOf = ({ world }: Site) =>
  Object.fromEntries(world.machines.map(({ metadata, spec }) => [metadata.name, spec.version]));
export const touched = (fleet: Fleet) => [...new Set(fleet.referee.begun.map(({ site }) => site))];
/** How many Machines rollouts have begun at each site. */
export const begun = (fleet: Fleet) =>
  fleet.sites.map((one) => fleet.referee.begun.filter(({ site }) => site === one).length);
export const halted = (fleet: Fleet) => conditionOf(fleet.policy, 'Halted').status === 'True';
export const current =
  (fleet: Fleet, sites = fleet.sites) =>
  () =>
    sites.every((site) => fleet.referee.isCurrent(site));

export async function fleetOf(spec, options = {}) {
  const fleet = new Fleet(spec, { sizes: [2, 4, 10], start: '2030-06-03T08:00:00Z', ...options });
  await fleet.advance(5 * MINUTE);
  return fleet;
}

/** Has a health check mark the oldest Machine, and gives its repair time to end. */
export async function repair(fleet: Fleet, ...sites: Site[]) {
  for (const site of sites) {
    const [oldest] = site.world.machines;
    fleet.referee.repairing.add(site);
    site.world.management.update(oldest, oldest.metadata.name, {
      metadata: { annotations: { [Annotation.remediateMachine]: '' } },
    });
  }
  await fleet.advance(10 * MINUTE);
  for (const site of sites) fleet.referee.repairing.delete(site);
}

export function hold(fleet: Fleet, site: Site, reason: string | null) {
  fleet.edit(site, { metadata: { annotations: { [Annotation.hold]: reason } } });
}

/** To a management cluster without the policy. Each object gets a new UID and loses its status, and the Machines come last. */
export async function move(fleet: Fleet) {
  const [, restore] = FAULTS.find(([pattern]) => pattern.test('restore the management cluster in any order'));
  fleet.deletePolicy();
  for (const site of fleet.sites) {
    fleet.referee.repairing.add(site);
    restore(site, 'order, with Machines late');
  }
  await fleet.advance(30 * MINUTE);
  fleet.referee.repairing.clear();
}

/** Every cluster matches its spec, nothing is left on any object, and then nothing more is written. */
export async function expectRest(fleet: Fleet) {
  await fleet.advance(3 * HOUR);
  expect(fleet.sites.flatMap(({ world }) => shortfall(world) ?? [])).toEqual([]);
  const annotations = fleet.sites.flatMap(({ world }) => Object.keys(world.plane.metadata.annotations));
  expect(annotations.filter((key) => key === Annotation.progress || key === Annotation.override)).toEqual([]);
  expect(fleet.policies.list(RolloutApprovals)).toEqual([]);
  expect([fleet.policy.status.grants, fleet.policy.status.queue, halted(fleet)]).toEqual([undefined, undefined, false]);
  const revisions = () => [
    // The status says when the next window opens.
    fleet.spec.windows
      ? { ...fleet.policy.status, nextWindow: undefined }
      : [fleet.policies.revision, fleet.activities],
    ...fleet.sites.map(({ world, quorate }) => [world.management.revision, quorate.activities]),
  ];
  const before = revisions();
  await fleet.advance(DAY);
  expect(revisions()).toEqual(before);
}

export async function finish(fleet: Fleet) {
  await fleet.advance(3 * DAY, () => current(fleet)() && fleet.sites.every(({ workers }) => workers?.areWell ?? true));
  await expectRest(fleet);
}
