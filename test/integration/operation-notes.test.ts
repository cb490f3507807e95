import { rm } from 'node:fs/promises';
import { Client } from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { WAKE } from '../../src/api/temporal/messages.js';
import { startTemporal } from '../../src/local/stack/temporal.js';
import { operationSinks } from '../../workers/worker/operation-sink.js';
import { WORKFLOW_BUNDLE } from '../../workers/worker/worker.js';
import { scratchDir } from '../support/stack.js';

const dir = scratchDir();
let temporal: Awaited<ReturnType<typeof startTemporal>>;
let connection: NativeConnection;
beforeAll(async () => {
  temporal = await startTemporal(dir);
  connection = await NativeConnection.connect({ address: temporal.address });
});
afterAll(async () => {
  await connection.close();
  await temporal.stop();
  await rm(dir, { recursive: true, force: true });
});

function decision(saga?: string, state = 'Ready') {
  const standing = { saga, generation: 2, state };
  const display = { standing, details: '', searchable: false };
  return { saga, next: { action: 'wait', reason: '' }, housekeeping: [], generation: 2, recheckMs: 1, display };
}

/** Runs a control plane's workflow until `observe` answers null. */
async function play(name: string, observe: () => unknown, options = {}) {
  const { namespace } = temporal;
  const { workflow } = new Client({ connection, namespace });
  const seen = { logged: [], timed: [], lastTasks: 0 };
  const log = { info: ({ runId }, message) => seen.logged.push([message, runId]), debug() {} };
  const metrics = { timeOperation: (...timing) => seen.timed.push(timing) };
  const worker = await Worker.create({
    connection,
    namespace,
    taskQueue: name,
    workflowBundle: { codePath: WORKFLOW_BUNDLE },
    sinks: operationSinks({ management: { get: async () => undefined } }, log, metrics),
    activities: {
      observe: async () => observe(),
      // The last thing that a run asks, within its last task.
      async searchAttributes() {
        if (++seen.lastTasks === 1) await workflow.getHandle(name).signal(WAKE);
        return [];
      },
    },
    ...options,
  });
  const ref = { namespace: 'default', name, uid: 'uid' };
  const handle = await workflow.start('controlPlane', { workflowId: name, taskQueue: name, args: [ref] });
  await worker.runUntil(handle.result());
  return { ...seen, firstRunId: handle.firstExecutionRunId };
}

test("an operation's end is reported once, although a wake-up makes Temporal repeat the run's last task", async () => {
  const decisions = [decision('scaleUp'), decision(), null];
  const { lastTasks, logged, timed, firstRunId } = await play('repeated', () => decisions.shift());
  expect(lastTasks).toBe(2);
  expect(logged).toEqual([
    ['operation started', firstRunId],
    ['operation ended', firstRunId],
  ]);
  expect(timed).toEqual([['scaleUp', 'done', expect.any(Number)]]);
});

test('an operation that spans three runs is timed once, from the first', async () => {
  const [working, paused] = [decision('scaleUp'), decision(undefined, 'Paused')];
  const decisions = [working, paused, paused, working, paused, working, decision(), null];
  const askedAt: number[] = [];
  const { timed, logged } = await play('paused', () => {
    askedAt.push(Date.now());
    return decisions.shift();
  });
  expect(new Set(logged.map(([, runId]) => runId)).size).toBe(3);
  expect(timed).toEqual([['scaleUp', 'done', expect.any(Number)]]);
  expect(timed[0][2]).toBeGreaterThanOrEqual((askedAt[6] - askedAt[1]) / 1000);
});

test('one that gives way is superseded, and a worker that replays every task counts none twice', async () => {
  const decisions = ['scaleDown', 'remediation', 'remediation', undefined].map((saga) => decision(saga));
  const { timed } = await play('replayed', () => decisions.shift() ?? null, { maxCachedWorkflows: 0 });
  expect(timed).toEqual([
    ['scaleDown', 'superseded', expect.any(Number)],
    ['remediation', 'done', expect.any(Number)],
  ]);
});
