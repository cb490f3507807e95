import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Followers } from '../../../src/clients/etcd/followers.js';

vi.mock('node:timers/promises', () => ({ setTimeout: async (ms) => vi.advanceTimersByTime(ms) }));
beforeEach(() => void vi.useFakeTimers({ toFake: ['performance', 'setTimeout'] }));
afterEach(() => void vi.useRealTimers());

/** A leader whose followers a and c answer heartbeats, after three probes. */
async function leader(dropsSilentPeers = false) {
  const state = { frozenAt: Infinity, burst: 0, reads: 0 };
  const followers = new Followers();
  async function traffic() {
    state.reads++;
    const bytes = (until) => Math.floor(Math.min(until, performance.now()) / 100) * 50;
    return { leads: true, dropsSilentPeers, received: { a: bytes(Infinity), c: bytes(state.frozenAt) + state.burst } };
  }
  async function probe() {
    vi.advanceTimersByTime(30_000);
    state.reads = 0;
    return (await followers.heard(await traffic(), { traffic })).join('');
  }
  for (let times = 0; times < 3; times++) expect(await probe()).toBe('ac');
  return { state, probe };
}

test('steady followers take one read of the metrics', async () => {
  const { state, probe } = await leader();
  expect([await probe(), state.reads]).toEqual(['ac', 1]);
});

test.each([0, 15_000, 28_000])(
  'one that freezes %i ms after a probe is found by the next, and each after it',
  async (ms) => {
    const { state, probe } = await leader();
    state.frozenAt = performance.now() + ms;
    expect([await probe(), await probe(), await probe()]).toEqual(['a', 'a', 'a']);
  },
);

test('a burst hides a freeze from one probe only', async () => {
  const { state, probe } = await leader();
  Object.assign(state, { frozenAt: performance.now() + 15_000, burst: 1e6 });
  expect([await probe(), await probe()]).toEqual(['ac', 'a']);
});

test('one whose traffic falls after a burst is still heard', async () => {
  const { state, probe } = await leader();
  state.burst = 1e6;
  expect([await probe(), await probe(), state.reads]).toEqual(['ac', 'ac', 2]);
});

test('where etcd drops silent peers, a connection is enough', async () => {
  const { state, probe } = await leader(true);
  state.frozenAt = performance.now();
  expect([await probe(), state.reads]).toEqual(['ac', 1]);
});
