import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { KubeError } from '../../../src/clients/kube/kube.js';
import { NoAnswer } from '../../../src/clients/kube/transport.js';
import { LeaseShard } from '../../../workers/watcher/shard.js';

vi.mock('node:timers/promises', () => ({ setTimeout: (ms) => new Promise((resolve) => setTimeout(resolve, ms)) }));

const CLUSTERS = Array.from({ length: 100 }, (_, index) => `edge-${index}`);

test.each([
  ['is refused', new KubeError(403, 'Forbidden', 'no'), 20],
  ['is not answered', new NoAnswer('late'), 300],
  ['is throttled', new KubeError(429, 'TooManyRequests', 'later'), 300],
])('a replica whose renewal %s keeps to its share for a time, and then watches all', async (_, error, seconds) => {
  vi.useFakeTimers();
  const stop = new AbortController();
  onTestFinished(() => {
    stop.abort();
    vi.useRealTimers();
  });
  const peer = { metadata: { name: 'peer' }, spec: { holderIdentity: 'peer' } };
  const shard = new LeaseShard({
    management: { patch: () => Promise.reject(error) },
    watch: () => ({ tried: Promise.resolve(), onChange: (listener) => listener({ object: peer, after: peer }) }),
    namespace: 'default',
    taskQueue: 'queue',
    isReady: () => true,
    log: pino({ level: 'silent' }),
  });
  const owned = () => CLUSTERS.filter((name) => shard.owns('sites', name)).length;
  void shard.hold(stop.signal);
  await vi.advanceTimersByTimeAsync((seconds - 1) * 1000);
  expect(owned()).toBeGreaterThan(0);
  expect(owned()).toBeLessThan(100);
  await vi.advanceTimersByTimeAsync(3_000);
  expect(owned()).toBe(100);
});
