import { afterEach, expect, it, vi } from 'vitest';
import { probe } from '../../../workers/watcher/probe.js';

vi.mock('node:timers/promises', () => ({ setTimeout: async () => void vi.setSystemTime(Date.now() + 10_000) }));
afterEach(() => vi.useRealTimers());

/** The seconds at which a probe reports, when it gets one answer every ten. An Error is thrown. */
async function reports(answers, startsAt = 0) {
  vi.useFakeTimers({ now: startsAt });
  const [stop, rest, seconds] = [new AbortController(), [...answers], []];
  const read = async () => {
    const answer = rest.shift();
    if (!answer) stop.abort();
    if (answer instanceof Error) throw answer;
    return answer;
  };
  await probe(read, () => seconds.push((Date.now() - startsAt) / 1000), stop.signal);
  return seconds;
}

it('reports the first answer and each change, and a good answer only once', async () => {
  expect(await reports([...Array(9).fill('a'), 'b', new Error(), 'b'])).toEqual([0, 90, 100, 110]);
});

it.each([0, 25_000, 55_000])('repeats trouble after a minute of its own, from %i ms on the clock', async (start) => {
  expect(await reports(Array(14).fill(new Error()), start)).toEqual([0, 60, 120]);
  expect(await reports(Array(8).fill({ problem: 'a member is down' }), start)).toEqual([0, 60]);
});
