import { expect, test } from 'vitest';
import type { EtcdClient } from '../../../src/clients/etcd/client.js';
import { DatabaseSizes } from '../../../workers/watcher/database-sizes.js';

const MINUTE = 60_000;
const sized = (dbSize: number, dbSizeInUse = dbSize) => ({ dbSize, dbSizeInUse, dbSizeQuota: 1_000 });

/** Three members, of which a leads. As before etcd 3.6, a status has no quota. */
function cluster({ metrics = true } = {}) {
  const state = { now: 0, members: { a: sized(100), b: sized(100), c: sized(100) }, asked: [], deaf: '' };
  const sizes = new DatabaseSizes(() => state.now);
  const dial = (node) =>
    ({
      async status() {
        state.asked.push(node);
        if (state.deaf === node) throw new Error('the kubelet does not answer');
        return { size: { ...state.members[node], dbSizeQuota: undefined } };
      },
      quota: async () => 1_000,
    }) as unknown as EtcdClient;
  async function probe(times = 1) {
    state.asked = [];
    for (let count = 0; count < times; count++)
      await sizes.refresh(Object.keys(state.members), dial, metrics ? { node: 'a', size: state.members.a } : undefined);
    return state.asked.join('');
  }
  return { state, sizes, probe };
}

test('followers are asked at the second probe, and then at every sixtieth', async () => {
  const { sizes, probe } = cluster();
  expect([await probe(), await probe(), await probe(59), await probe()]).toEqual(['', 'bc', '', 'bc']);
  expect(sizes.all()).toEqual([...'abc'].map((node) => [node, sized(100)]));
});

test("they are asked at once when the leader's size has moved, and soon again", async () => {
  const { state, sizes, probe } = cluster();
  await probe(2);
  state.members = { a: sized(149), b: sized(149), c: sized(149) };
  expect([await probe(), sizes.crossings()]).toEqual(['', []]);
  state.members = { a: sized(800), b: sized(800), c: sized(799) };
  expect([await probe(), sizes.crossings()]).toEqual(['bc', ['a is nearly full', 'b is nearly full']]);
  expect([await probe(2), await probe()]).toEqual(['', 'bc']);
});

test("where the probe reads no metrics, one member's status goes with the last known quota", async () => {
  const { state, sizes, probe } = cluster({ metrics: false });
  await probe(2);
  expect(await probe()).toBe('a');
  state.members.a = sized(900);
  await probe();
  expect(sizes.crossings()).toEqual(['a is nearly full']);
});

test('a leader whose metrics have no size costs no further call', async () => {
  const { state, probe } = cluster();
  state.members.a = undefined;
  expect(await probe(100)).toBe('');
});

test('free pages that come and go with each compaction are one crossing, which a defragmentation ends', async () => {
  const { state, sizes, probe } = cluster();
  const seen = [];
  for (const inUse of [200, 500, 200, 500]) {
    state.members.a = sized(600, inUse);
    state.now += 5 * MINUTE;
    await probe();
    seen.push(...sizes.crossings());
  }
  expect(seen).toEqual(Array(4).fill('a is fragmented (0)'));
  state.members.a = sized(500);
  await probe();
  expect(sizes.crossings()).toEqual([]);
});

test.each([
  ['come and go', (minute) => (minute % 5 < 2 ? 200 : 500), 48],
  ['stay', () => 200, 2],
  ['are few', () => 500, 0],
])('free pages that %s wake the workflow again, and only while they are there', async (_, inUseAt, wakeUps) => {
  const { state, sizes, probe } = cluster();
  const inUseAtWakeUps = [];
  for (let [minute, last] = [0, '']; minute < 12 * 60; minute++) {
    [state.now, state.members.a] = [minute * MINUTE, sized(600, inUseAt(minute))];
    await probe();
    if (sizes.crossings().join() !== last) inUseAtWakeUps.push(inUseAt(minute));
    last = sizes.crossings().join();
  }
  expect(inUseAtWakeUps).toEqual(Array(wakeUps).fill(200));
});

test('a member that does not answer keeps its size for a while, and one that has gone does not', async () => {
  const { state, sizes, probe } = cluster();
  await probe(2);
  const nodes = () => sizes.all().map(([node]) => node);
  state.deaf = 'b';
  delete state.members.c;
  expect([await probe(60), nodes()]).toEqual(['b', ['a', 'b']]);
  state.now += 60 * MINUTE;
  await probe();
  expect(nodes()).toEqual(['a']);
});
