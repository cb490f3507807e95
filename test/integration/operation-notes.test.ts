import { rm } from 'node:fs/promises';
import { Client } from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import { expect, onTestFinished, test } from 'vitest';
import { WAKE } from '../../src/api/temporal/messages.js';
import { startTemporal } from '../../src/local/stack/temporal.js';
import { operationSinks } from '../../workers/worker/operation-sink.js';
import { WORKFLOW_BUNDLE } from '../../workers/worker/worker.js';
import { scratchDir } from '../support/stack.js';

function decision(saga?: string) {
  const standing = { saga, generation: 2, state: 'Ready' };
  const display = { standing, details: '', searchable: false };
  return { saga, next: { action: 'wait', reason: '' }, housekeeping: [], generation: 2, recheckMs: 1, display };
}

test("an operation's end is reported once, although a wake-up makes Temporal repeat the run's last task", async () => {
  const dir = scratchDir();
  const { address, namespace, stop } = await startTemporal(dir);
  const connection = await NativeConnection.connect({ address });
  onTestFinished(async () => {
    await connection.close();
    await stop();
    await rm(dir, { recursive: true, force: true });
  });
  const { workflow } = new Client({ connection, namespace });

  const logged = [];
  const log = { info: ({ runId }, message) => logged.push([message, runId]), debug() {} };
  const decisions = [decision('scaleUp'), decision(), null];
  let lastTasks = 0;
  const worker = await Worker.create({
    connection,
    namespace,
    taskQueue: 'notes',
    workflowBundle: { codePath: WORKFLOW_BUNDLE },
    sinks: operationSinks({ management: { get: async () => undefined } }, log),
    activities: {
      observe: async () => decisions.shift(),
      // The last thing that a run asks, within its last task.
      async searchAttributes() {
        if (++lastTasks === 1) await workflow.getHandle('edge').signal(WAKE);
        return [];
      },
    },
  });

  const ref = { namespace: 'default', name: 'edge', uid: 'uid' };
  const handle = await workflow.start('controlPlane', { workflowId: 'edge', taskQueue: 'notes', args: [ref] });
  await worker.runUntil(handle.result());

  expect(lastTasks).toBe(2);
  expect(logged).toEqual([
    ['operation started', handle.firstExecutionRunId],
    ['operation ended', handle.firstExecutionRunId],
  ]);
});
