import { expect, onTestFinished, test, vi } from 'vitest';
import { Lull } from '../../../workers/watcher/lull.js';

async function endOf(notes: number) {
  vi.useFakeTimers({ now: 0 });
  onTestFinished(() => void vi.useRealTimers());
  const lull = new Lull();
  lull.note();
  const ended = lull.next().then(() => Date.now());
  for (let count = 1; count < notes; count++) {
    await vi.advanceTimersByTimeAsync(500);
    lull.note();
  }
  await vi.runAllTimersAsync();
  return ended;
}

test.each([
  [1, 1_000],
  [10, 5_500],
  [200, 30_500],
])('after %i changes half a second apart, what waits goes on at %i ms', async (notes, ms) => {
  expect(await endOf(notes)).toBe(ms);
});
