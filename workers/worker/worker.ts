import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type InjectedSinks, NativeConnection, TransportError, Worker } from '@temporalio/worker';
import type { Logger } from 'pino';
import { causeOf } from '../../src/api/cause.js';
import type { LocalActivities } from '../../src/api/temporal/messages.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import type { Metrics } from '../metrics/metrics.js';
import { Reminder } from '../reminder.js';
import type { TemporalTarget } from '../temporal.js';
import { wrapActivities } from './activity-wrapper.js';
import type { OperationSinks } from './operation-interceptor.js';
import type { ActivitySlots } from './slots.js';

export const WORKFLOW_BUNDLE = join(PACKAGE_ROOT, 'dist', 'workflow-bundle.js');

const RETRY_MS = 1_000;
const REACHABLE_POLL_MS = 50;
const WORKFLOW_TASKS = { type: 'fixed-size', numSlots: 40 } as const;
const UNUSED = { type: 'fixed-size', numSlots: 1 } as const;

interface Options {
  /** Whether Temporal answers this process's pings. */
  reachable(): boolean;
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
  private connection?: NativeConnection;
  /** Why the last attempt to start a worker failed. */
  private failure?: string;

  constructor(private readonly options: Options) {}

  get polling(): boolean {
    return this.current?.worker.getState() === 'RUNNING';
  }

  get problem(): string | undefined {
    if (this.polling) return undefined;
    return this.failure ? `the worker cannot start yet: ${this.failure}` : 'the worker is not polling';
  }

  /** Until aborted. It waits for Temporal, and fails if anything else keeps the first worker from starting. */
  async run(): Promise<void> {
    const { reachable, log, signal } = this.options;
    const reminder = new Reminder(log, 'the worker cannot start yet');
    const pause = (ms: number): Promise<void> => sleep(ms, undefined, { signal }).catch(() => {});
    signal.addEventListener('abort', () => void this.renew());
    try {
      while (!signal.aborted) {
        // The SDK's own attempts cannot be cancelled, so they would hold up a stop.
        if (!reachable()) {
          await pause(REACHABLE_POLL_MS);
          continue;
        }
        const worker = await this.create().catch((error) => {
          if (!this.current && !(error instanceof TransportError)) throw error;
          this.failure = causeOf(error);
          reminder.warn(this.failure);
        });
        if (!worker) {
          await pause(RETRY_MS);
          continue;
        }
        this.failure = undefined;
        reminder.reset();
        await this.work(worker);
      }
    } finally {
      await this.connection?.close();
    }
  }

  /** Resolves when the current worker has ended, and its cache of workflows with it. `run` reports a failure. */
  async renew(): Promise<void> {
    if (this.polling) this.current?.worker.shutdown();
    await this.current?.ended.catch(() => {});
  }

  private work(worker: Worker): Promise<void> {
    this.current = { worker, ended: worker.run() };
    if (this.options.signal.aborted) void this.renew();
    return this.current.ended;
  }

  private async create(): Promise<Worker> {
    const { temporal, taskQueue, activities, local, sinks, slots } = this.options;
    this.connection ??= await NativeConnection.connect(temporal.connection);
    return Worker.create({
      connection: this.connection,
      namespace: temporal.namespace,
      taskQueue,
      workflowBundle: { codePath: WORKFLOW_BUNDLE },
      activities: { ...wrapActivities(activities, this.options), ...local },
      sinks,
      tuner: {
        activityTaskSlotSupplier: slots,
        workflowTaskSlotSupplier: WORKFLOW_TASKS,
        localActivityTaskSlotSupplier: WORKFLOW_TASKS,
        nexusTaskSlotSupplier: UNUSED,
      },
      // A cached workflow takes half a megabyte, and an idle one has a short history to replay.
      maxCachedWorkflows: 200,
      // Five of the ten pollers, so that each of a task queue's four partitions has one. Temporal forwards only ten tasks a second.
      nonStickyToStickyPollRatio: 0.5,
      maxEagerActivityReservationsPerWorkflowTask: 0,
      // How long a task waits for the worker that has its workflow cached, which may be dead.
      stickyQueueScheduleToStartTimeout: '2s',
      maxHeartbeatThrottleInterval: '1s',
      // Kubernetes holds all that safety needs, so a history that cannot be replayed is better failed and restarted.
      workflowFailureErrorTypes: { '*': ['Error', 'NondeterminismError'] },
    });
  }
}
