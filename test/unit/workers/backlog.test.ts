import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { catchUp } from '../../../workers/watcher/backlog.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const pause = (ms: number) => new Promise<void>((resolve) => setTimeout(resolve, ms));
const pass = (ms: number) => vi.advanceTimersByTimeAsync(ms);

function backlogOf(keys: Iterable<string>, { busyMs = () => 0, slow = false, job = (): unknown => undefined } = {}) {
  const stop = new AbortController();
  const backlog = catchUp(stop.signal, () => slow, { pause, busyMs });
  const done: string[] = [];
  const add = (key: string) => backlog.add(key, () => done.push(key) && job());
  for (const key of keys) add(key);
  return { backlog, add, done, stop };
}

const many = Array.from({ length: 1_000 }, (_, index) => String(index));

test('each job is done once: the hastened first, the dropped never', async () => {
  const { backlog, add, done } = backlogOf('abcde');
  backlog.prioritize('d');
  backlog.prioritize('unknown');
  backlog.drop('b');
  add('d');
  add('a');
  await pass(60_000);
  expect(done.join('')).toBe('dace');
  add('f');
  await pass(1);
  expect(done.at(-1)).toBe('f');
});

test.each([
  ['an idle process does ten', {}, 100],
  ['jobs that keep it busy leave a fifth of its time', { job: () => (spent += 400), busyMs: () => spent }, 20],
  ['the probes of a large fleet slow nothing down', { busyMs: () => 0.6 * performance.now() }, 100],
  ['a process that is always busy waits', { busyMs: () => performance.now() }, 1],
  ['a slow management cluster is left alone', { slow: true }, 1],
  ['jobs that never end stop no other', { job: () => new Promise(() => {}) }, 17],
])('%s', async (_, options, inTenSeconds) => {
  const { done } = backlogOf(many, options);
  await pass(9_990);
  expect(done).toHaveLength(inTenSeconds);
});
let spent = 0;

test('without spare time it still gets on, and faster with what is urgent', async () => {
  const { backlog, done } = backlogOf(many, { busyMs: () => performance.now() });
  await pass(29_990);
  expect(done).toHaveLength(3);
  for (const key of many) backlog.prioritize(key);
  await pass(10_000);
  expect(done).toHaveLength(8);
});

test('nothing is done after the abort', async () => {
  const { done, stop } = backlogOf(many);
  await pass(150);
  stop.abort();
  await pass(60_000);
  expect(done).toHaveLength(2);
});
