import { expect, test } from 'vitest';
import { runCaSeed } from './ca-story.js';
import { runRestoreSeed } from './restore-story.js';
import { runSeed } from './story.js';

// Odd seeds are kubeadm's, and even ones RKE2's.
test.each([1, 101, 201, 301, 401, 501])(
  'a hundred random stories from seed %i keep every invariant and converge',
  async (from) => {
    const endings = new Set();
    for (let seed = from; seed < from + 100; seed++) {
      const { ending, violation, transcript } = await runSeed(seed);
      expect(violation, `seed ${seed}\n${transcript.join('\n')}`).toBeUndefined();
      endings.add(ending);
    }
    expect(endings).toContain('converged');
  },
);

test('so do sixty in which members are defragmented, and etcd fills up', async () => {
  let [defragmented, disarmed] = [0, 0];
  for (let seed = 1; seed <= 60; seed++) {
    const { violation, transcript } = await runSeed(seed, undefined, undefined, true);
    expect(violation, `seed ${seed}\n${transcript.join('\n')}`).toBeUndefined();
    defragmented += transcript.filter((line) => line.endsWith('is defragmented')).length;
    disarmed += transcript.filter((line) => line.includes('Disarm NOSPACE')).length;
  }
  expect(defragmented).toBeGreaterThan(0);
  expect(disarmed).toBeGreaterThan(0);
});

test('so do sixty beside an extension that updates Machines in place', async () => {
  let updated = 0;
  for (let seed = 1; seed <= 60; seed++) {
    const { violation, transcript } = await runSeed(seed, 'kubeadm', undefined, false, true);
    expect(violation, `seed ${seed}\n${transcript.join('\n')}`).toBeUndefined();
    updated += transcript.filter((line) => line.includes('End the in-place update')).length;
  }
  expect(updated).toBeGreaterThan(30);
});

test('so do thirty with a restore', async () => {
  const told = [];
  for (let seed = 1; seed <= 30; seed++) {
    const { violation, transcript } = await runRestoreSeed(seed);
    expect(violation, `seed ${seed}\n${transcript.join('\n')}`).toBeUndefined();
    told.push(transcript);
  }
  expect(told.filter((lines) => lines.some((line) => line.includes('Done: '))).length).toBeGreaterThan(20);
  expect((await runRestoreSeed(1)).transcript).toEqual(told[0]);
});

test('so do twenty in which the CAs change', async () => {
  const phases = new Set();
  for (let seed = 1; seed <= 20; seed++) {
    const { violation, transcript } = await runCaSeed(seed);
    expect(violation, `seed ${seed}\n${transcript.join('\n')}`).toBeUndefined();
    for (const line of transcript) phases.add(line.match(/ phase +(\w+)$/)?.[1]);
  }
  expect([...phases]).toEqual(expect.arrayContaining(['renew', 'drop', 'signWithOld', 'dropNew']));
});

test('a seed replays exactly, whatever ran before it', async () => {
  const seeds = [7, 8, 9, 10, 11, 12];
  const transcripts = new Map();
  for (const seed of seeds) transcripts.set(seed, (await runSeed(seed)).transcript);
  for (const seed of seeds.reverse()) expect((await runSeed(seed)).transcript).toEqual(transcripts.get(seed));
  expect(new Set([...transcripts.values()].map(String)).size).toBe(seeds.length);
});
