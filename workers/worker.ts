import { join } from 'node:path';
import { NativeConnection, Worker } from '@temporalio/worker';
import { PACKAGE_ROOT } from '../src/package-root.js';
import { durable } from './durable.js';
import type { TemporalTarget } from './temporal.js';

export const WORKFLOW_BUNDLE = join(PACKAGE_ROOT, 'dist', 'workflow-bundle.js');

/** Runs workflows and the given activities until aborted. */
export async function runWorker(
  { connection: options, namespace }: TemporalTarget,
  taskQueue: string,
  activities: object,
  signal: AbortSignal,
): Promise<void> {
  const connection = await NativeConnection.connect(options);
  try {
    const worker = await Worker.create({
      connection,
      namespace,
      taskQueue,
      workflowBundle: { codePath: WORKFLOW_BUNDLE },
      activities: durable(activities),
      // How long a task waits for the worker that has its workflow cached, which may be dead.
      stickyQueueScheduleToStartTimeout: '2s',
      maxHeartbeatThrottleInterval: '1s',
      // Kubernetes holds all that safety needs, so a history that cannot be replayed is better failed and started anew.
      workflowFailureErrorTypes: { '*': ['Error', 'NondeterminismError'] },
    });
    await worker.runUntil(
      new Promise((resolve) => (signal.aborted ? resolve(undefined) : signal.addEventListener('abort', resolve))),
    );
  } finally {
    await connection.close();
  }
}
