import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ProbeQueue } from '../../../workers/watcher/probe-queue.js';

vi.mock('node:timers/promises', () => ({ setTimeout: (ms) => new Promise((resolve) => setTimeout(resolve, ms)) }));
beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout'] }));
afterEach(() => void vi.useRealTimers());

test('sixteen probes run at once, and those of clusters in trouble hold up no others', async () => {
  vi.spyOn(performance, 'eventLoopUtilization').mockReturnValue({ active: 0, idle: 1, utilization: 0 });
  const probes = new ProbeQueue(new AbortController().signal);
  const silent = vi.fn(() => new Promise(() => {}));
  for (let count = 0; count < 100; count++) void probes.run('troubled', silent);
  const answers = Promise.allSettled([
    probes.run('well', async () => 'members'),
    probes.run('well', () => Promise.reject('refused')),
  ]);
  await vi.advanceTimersByTimeAsync(500);
  expect(silent).toHaveBeenCalledTimes(16);
  expect(await answers).toMatchObject([{ value: 'members' }, { reason: 'refused' }]);
  await vi.advanceTimersByTimeAsync(30_000);
  expect(silent).toHaveBeenCalledTimes(100);
});
