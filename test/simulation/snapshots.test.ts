import { expect, test, vi } from 'vitest';
import type { Snapshot } from '../../src/api/snapshot.js';
import { shareable, withoutSecrets } from '../../src/control-plane/observe/export.js';
import { observe } from '../../src/control-plane/observe/observation.js';
import { plan } from '../../src/control-plane/plan.js';
import { DAY, MINUTE } from './clock.js';
import { APPROVED, config, current, fleetOf, HOUR, POLICY, version } from './fleet/stories.js';
import { runSeed } from './story.js';

// Every third state that the production activities observe in these stories is exported, and planned on again.

const observed = vi.hoisted(() => new Set<Snapshot>());
vi.mock('../../src/control-plane/observe/observation.js', async (original) => {
  const real = await original<typeof import('../../src/control-plane/observe/observation.js')>();
  const observe: typeof real.observe = (snapshot, settings) => {
    observed.add(snapshot);
    return real.observe(snapshot, settings);
  };
  return { ...real, observe };
});

/** Right after a key's colon it is a number, such as etcd's size. */
const HASH = /(?<![\w-]|":)(?:[0-9a-f]{64}|[0-9a-f]{32}|[0-9a-f]{12}|[0-9a-f]{8})(?![\w-])/g;

function planned(snapshot: Snapshot) {
  const { state, ...rest } = plan(observe(snapshot));
  return JSON.stringify([rest, [...state.upToDate.values()], state.stamp]);
}

/** Hashes go by their first appearance, so one that is stored still has to equal one that is worked out. */
function outcome(snapshot: Snapshot) {
  const text = JSON.stringify([snapshot.management, snapshot.workload]) + planned(snapshot);
  const numbers = new Map<string, number>();
  return text
    .replace(/,?"quorate.dev\/stamped-digest":"[^"]*"/g, '')
    .replace(HASH, (hash) => `#${numbers.set(hash, numbers.get(hash) ?? numbers.size).get(hash)}`);
}

/** Returns the annotations that it has met. */
function checkObserved(every: number) {
  const met = new Set<string>();
  const sample = [...observed].filter((_, index) => index % every === 0);
  for (const snapshot of sample) {
    const [plain, shared] = [withoutSecrets, shareable].map((export_) => JSON.stringify(export_(snapshot)));
    expect(outcome(JSON.parse(shared))).toBe(outcome(JSON.parse(plain)));
    // An add-on's digest is of its image's name.
    const live = plain.replace(/addOn\\":\\"\w*/g, '').match(HASH) ?? [];
    expect(live.filter((hash) => shared.includes(hash))).toEqual([]);
    for (const name of plain.match(/[\w.]*quorate\.dev\/[\w-]+/g) ?? []) met.add(name.replace('quorate.dev/', ''));
  }
  observed.clear();
  return [...met];
}

const SEEDS = 12;
const EVERY = 3;

test('an exported snapshot plans the same through changes and faults, with none of the live hashes', async () => {
  const met = [];
  for (let seed = 1; seed <= SEEDS; seed++) {
    await runSeed(seed);
    met.push(...checkObserved(EVERY));
  }
  expect(met).toEqual(expect.arrayContaining(['stamp', 'intent', 'written-for']));
});

test('and through waves, an approval, a revert and a gate', async () => {
  const fleet = await fleetOf({ ...POLICY, waves: APPROVED }, { sizes: [1, 1, 1] });
  fleet.merge(config('one'));
  await fleet.advance(DAY);
  fleet.approve(2);
  await fleet.advance(DAY, current(fleet));
  fleet.merge(version('v1.33.5'));
  await fleet.advance(12 * MINUTE);
  fleet.merge(version('v1.33.4'));
  await fleet.advance(HOUR);
  fleet.policies.update(fleet.policy, fleet.policy.metadata.name, { spec: { gates: ['backup'] } });
  fleet.merge(config('two'));
  await fleet.advance(HOUR);
  expect(checkObserved(EVERY)).toEqual(
    expect.arrayContaining(['rollout-progress', expect.stringMatching(/^approved/)]),
  );
});
