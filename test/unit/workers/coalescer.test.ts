import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Coalescer, SharedRateLimiter } from '../../../workers/watcher/coalescer.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const pause = (ms: number) => new Promise<void>((resolve) => setTimeout(resolve, ms));
const pass = (ms: number) => vi.advanceTimersByTimeAsync(ms);

function coalescing(sending: () => Promise<void> = async () => {}, limiter = new SharedRateLimiter()) {
  const stop = new AbortController();
  const send = vi.fn(sending);
  return { send, stop, coalescer: new Coalescer(send, stop.signal, limiter, pause) };
}

test('requests that come together make one send, at once', async () => {
  const { send, coalescer } = coalescing();
  for (let i = 0; i < 100; i++) coalescer.request();
  await pass(1);
  expect(send).toHaveBeenCalledTimes(1);
  await pass(60_000);
  expect(send).toHaveBeenCalledTimes(1);
});

test('requests during a send make one more, after it', async () => {
  const { send, coalescer } = coalescing(() => pause(100));
  coalescer.request();
  await pass(50);
  coalescer.request();
  coalescer.request();
  await pass(40);
  expect(send).toHaveBeenCalledTimes(1);
  await pass(60_000);
  expect(send).toHaveBeenCalledTimes(2);
});

test('a storm gets a burst and then one send a second, the last of them after its last request', async () => {
  const { send, coalescer } = coalescing();
  for (let ms = 0; ms < 10_500; ms += 10) {
    coalescer.request();
    await pass(10);
  }
  expect(send).toHaveBeenCalledTimes(4 + 10);
  await pass(60_000);
  expect(send).toHaveBeenCalledTimes(4 + 10 + 1);
});

test('a send that fails is repeated until it works', async () => {
  const { send, coalescer } = coalescing();
  send.mockRejectedValueOnce(new Error('down')).mockRejectedValueOnce(new Error('down'));
  coalescer.request();
  await pass(60_000);
  expect(send).toHaveBeenCalledTimes(3);
});

test('a clock that is set back holds nothing up', async () => {
  const { send, coalescer } = coalescing();
  coalescer.request();
  await pass(1);
  vi.setSystemTime(Date.now() - 3_600_000);
  coalescer.request();
  await pass(1);
  expect(send).toHaveBeenCalledTimes(2);
});

test('nothing is sent after the abort', async () => {
  const { send, stop, coalescer } = coalescing();
  coalescer.request();
  stop.abort();
  await pass(60_000);
  expect(send).not.toHaveBeenCalled();
});

test('a request at leisure is sent within seconds, or with any other that comes first', async () => {
  const { send, coalescer } = coalescing();
  coalescer.requestDebounced();
  await pass(2_900);
  expect(send).not.toHaveBeenCalled();
  await pass(200);
  expect(send).toHaveBeenCalledTimes(1);

  coalescer.requestDebounced();
  await pass(1_000);
  coalescer.request();
  await pass(60_000);
  expect(send).toHaveBeenCalledTimes(2);
});

test('a request at leisure that comes during a send is not lost in it', async () => {
  const { send, coalescer } = coalescing(() => pause(100));
  coalescer.requestDebounced();
  coalescer.request();
  await pass(50);
  coalescer.requestDebounced();
  await pass(60_000);
  expect(send).toHaveBeenCalledTimes(2);
});

test('fifty storms share about ten sends a second, and hold up no quiet sender', async () => {
  const limiter = new SharedRateLimiter();
  const storms = Array.from({ length: 50 }, () => coalescing(undefined, limiter));
  const sent = () => storms.reduce((sum, { send }) => sum + send.mock.calls.length, 0);
  const rage = async (ms: number) => {
    for (let at = 0; at < ms; at += 100) {
      for (const { coalescer } of storms) coalescer.request();
      await pass(100);
    }
  };
  await rage(20_000);
  const before = sent();
  await rage(100_000);
  expect((sent() - before) / 100).toBeCloseTo(10, 0);

  const quiet = coalescing(undefined, limiter);
  for (let sends = 1; sends <= 4; sends++) {
    quiet.coalescer.request();
    await pass(1);
    expect(quiet.send).toHaveBeenCalledTimes(sends);
  }
  await pass(60_000);
  expect(limiter.size).toBe(0);
});

test('requests at leisure wait longer in a crowd, but never past twenty seconds, and urgent ones not at all', async () => {
  const limiter = new SharedRateLimiter();
  const many = Array.from({ length: 100 }, () => coalescing(undefined, limiter));
  const sent = () => many.filter(({ send }) => send.mock.calls.length).length;
  for (const { coalescer } of many) coalescer.requestDebounced();
  many[99]?.coalescer.request();
  await pass(10_100);
  expect(sent()).toBe(21);
  await pass(10_000);
  expect(sent()).toBe(100);
  expect(limiter.debounceMs).toBe(3_000);
});
