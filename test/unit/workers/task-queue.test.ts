import { pino } from 'pino';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { TaskQueue } from '../../../workers/temporal.js';

const server = vi.hoisted(() => ({ ping: () => {}, pending: () => ({}) }));
vi.mock('node:timers/promises', () => ({ setTimeout: (ms) => new Promise((resolve) => setTimeout(resolve, ms)) }));
vi.mock('@temporalio/client', async (original) => ({
  ...(await original()),
  Connection: { lazy() {} },
  Client: class {
    options = {};
    withDeadline = (_, request) => request();
    workflowService = { describeNamespace: async () => server.ping(), getSystemInfo: async () => server.ping() };
    workflow = { getHandle: () => ({ describe: async () => ({ raw: server.pending() }) }) };
  },
}));

let stop: AbortController;
beforeEach(() => {
  vi.useFakeTimers();
  stop = new AbortController();
});
afterEach(() => {
  stop.abort();
  vi.useRealTimers();
});

const queue = () => new TaskQueue('queue', { connection: {} }, undefined, pino({ level: 'silent' }), stop.signal);
const [LATE, REFUSED] = [4, 14];

test.each([
  ['one late ping is no outage', [LATE], false],
  ['two are', [LATE, LATE], true],
  ['so is one that is refused', [REFUSED], true],
])('%s', async (_, codes, isOutage) => {
  const failures = [undefined, ...codes];
  server.ping = () => {
    const code = failures.shift();
    if (code) throw Object.assign(new Error('failed'), { code, details: '', metadata: {} });
  };
  const answers = [];
  void queue().follow(async (afterOutage) => void answers.push(afterOutage));
  await vi.advanceTimersByTimeAsync(10_000);
  expect(answers.slice(0, 3)).toEqual([false, isOutage, false]);
});

test.each([
  ['nothing to do', {}, [0, 1]],
  ['an activity that a worker has begun', { pendingActivities: [{ lastStartedTime: {} }] }, [2, 4]],
  ['an activity that no worker takes', { pendingActivities: [{}] }, [6, 10]],
  ['a workflow task that no worker takes', { pendingWorkflowTask: {} }, [6, 10]],
])('catching up waits for a workflow with %s', async (_, pending, [least, most]) => {
  server.pending = () => pending;
  const began = performance.now();
  const waited = queue()
    .whenIdle('id')
    .then(() => (performance.now() - began) / 1000);
  await vi.advanceTimersByTimeAsync(60_000);
  expect(await waited).toBeGreaterThan(least);
  expect(await waited).toBeLessThan(most);
});
