import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type InjectedSinks, NativeConnection, Worker } from '@temporalio/worker';
import type { Logger } from 'pino';
import { causeOf } from '../src/api/cause.js';
import type { LocalActivities } from '../src/api/messages.js';
import { PACKAGE_ROOT } from '../src/package-root.js';
import { durable } from './durable.js';
import type { Metrics } from './metrics/metrics.js';
import type { OperationSinks } from './operations/interceptor.js';
import type { ActivitySlots } from './slots.js';
import type { TemporalTarget } from './temporal.js';

export const WORKFLOW_BUNDLE = join(PACKAGE_ROOT, 'dist', 'workflow-bundle.js');

const RETRY_MS = 1_000;
const WORKFLOW_TASKS = { type: 'fixed-size', numSlots: 40 } as const;
const UNUSED = { type: 'fixed-size', numSlots: 1 } as const;

interface Options {
  temporal: TemporalTarget;
  taskQueue: string;
  activities: object;
  local: LocalActivities;
  sinks: InjectedSinks<OperationSinks>;
  slots: ActivitySlots;
  metrics: Metrics;
  /** The only Kubernetes namespace that activities may act in. */
  namespace?: string;
  log: Logger;
  signal: AbortSignal;
}

/** One Temporal worker at a time, for the workflows and the given activities. */
export class RenewableWorker {
  private current?: { worker: Worker; ended: Promise<void> };

  constructor(private readonly options: Options) {}

  get polling(): boolean {
    return this.current?.worker.getState() === 'RUNNING';
  }

  /** Until aborted. It fails if the first worker cannot start, and keeps trying with later ones. */
  async run(): Promise<void> {
    const { temporal, log, signal } = this.options;
    const connection = await NativeConnection.connect(temporal.connection);
    signal.addEventListener('abort', () => void this.renew());
    try {
      await this.work(await this.create(connection));
      while (!signal.aborted) {
        const worker = await this.create(connection).catch((error) => {
          log.warn({ cause: causeOf(error) }, 'the worker cannot start again yet');
        });
        await (worker ? this.work(worker) : sleep(RETRY_MS));
      }
    } finally {
      await connection.close();
    }
  }

  /** Resolves when the present worker has ended, and its cache of workflows with it. `run` reports a failure. */
  async renew(): Promise<void> {
    if (this.polling) this.current?.worker.shutdown();
    await this.current?.ended.catch(() => {});
  }

  private work(worker: Worker): Promise<void> {
    this.current = { worker, ended: worker.run() };
    if (this.options.signal.aborted) void this.renew();
    return this.current.ended;
  }

  private create(connection: NativeConnection): Promise<Worker> {
    const { temporal, taskQueue, activities, local, sinks, slots } = this.options;
    return Worker.create({
      connection,
      namespace: temporal.namespace,
      taskQueue,
      workflowBundle: { codePath: WORKFLOW_BUNDLE },
      activities: { ...durable(activities, this.options), ...local },
      sinks,
      tuner: {
        activityTaskSlotSupplier: slots,
        workflowTaskSlotSupplier: WORKFLOW_TASKS,
        localActivityTaskSlotSupplier: WORKFLOW_TASKS,
        nexusTaskSlotSupplier: UNUSED,
      },
      // A cached workflow takes half a megabyte, and an idle one has a short history to replay.
      maxCachedWorkflows: 200,
      maxEagerActivityReservationsPerWorkflowTask: 0,
      // How long a task waits for the worker that has its workflow cached, which may be dead.
      stickyQueueScheduleToStartTimeout: '2s',
      maxHeartbeatThrottleInterval: '1s',
      // Kubernetes holds all that safety needs, so a history that cannot be replayed is better failed and started anew.
      workflowFailureErrorTypes: { '*': ['Error', 'NondeterminismError'] },
    });
  }
}
