import { setTimeout as sleep } from 'node:timers/promises';
import {
  Client,
  Connection,
  type ConnectionOptions,
  isGrpcServiceError,
  WorkflowNotFoundError,
} from '@temporalio/client';
import type { Logger } from 'pino';
import { causeOf } from '../src/api/cause.js';
import { WAKE } from '../src/api/temporal/messages.js';
import { Reminder } from './reminder.js';
import type { Backlog } from './watcher/backlog.js';
import type { SearchAttributes } from './worker/search-attributes.js';

const CALL_DEADLINE_MS = 10_000;
const DEADLINE_EXCEEDED = 4;
const PING_MS = 1_000;
export const IDLE_POLL = { firstMs: 300, stuckMs: 2_000, mostMs: 10_000 };
const LIST_AGAIN_MS = 10_000;

export interface TemporalTarget {
  connection: Pick<ConnectionOptions, 'tls'> & { address: string; apiKey?: string; metadata?: Record<string, string> };
  namespace: string;
}

/** The client's own message only names the call that failed. */
export function temporalCause(error: unknown): string {
  return causeOf(error instanceof Error && isGrpcServiceError(error.cause) ? error.cause : error);
}

function isLate(error: unknown): boolean {
  return isGrpcServiceError(error) && error.code === DEADLINE_EXCEEDED;
}

/** A client for one task queue, which notices when Temporal is down. */
export class TaskQueue {
  /** Why Temporal cannot be used just now. */
  problem?: string = 'Temporal has not answered yet';
  /** When the current outage began. */
  downSince?: number;
  private readonly client: Client;
  private listingFails = false;
  private wakingAll = false;

  constructor(
    readonly name: string,
    { connection, namespace }: TemporalTarget,
    private readonly backlog: Backlog,
    private readonly log: Logger,
    private readonly signal: AbortSignal,
  ) {
    // The client's own retries would hide an outage, and after one every workflow has to reconcile again.
    const options = { ...connection, interceptors: [], channelArgs: { 'grpc.max_reconnect_backoff_ms': 2_000 } };
    this.client = new Client({ connection: Connection.lazy(options), namespace });
  }

  /** Until aborted, calls `onAnswer` each time that Temporal answers a ping. It must not depend on visibility. */
  async follow(onAnswer: (afterOutage: boolean) => Promise<void>): Promise<void> {
    const { log, signal } = this;
    const { workflowService, options } = this.client;
    const reminder = new Reminder(log, 'Temporal does not answer');
    let failures: unknown[] = [];
    while (!signal.aborted) {
      const askedAt = Date.now();
      const down = this.downSince !== undefined;
      try {
        // The cheaper call would not show a namespace that is missing, or closed to these credentials.
        await this.call<unknown>(() =>
          this.problem
            ? workflowService.describeNamespace({ namespace: options.namespace })
            : workflowService.getSystemInfo({}),
        );
        // One late answer shows a busy host, and all that follows an outage would make it busier.
        await onAnswer(down && !(failures.length === 1 && isLate(failures[0])));
        failures = [];
        if (down) log.info('Temporal answers again');
        reminder.reset();
        this.downSince = undefined;
        this.problem = undefined;
      } catch (error) {
        if (!signal.aborted) reminder.warn(temporalCause(error));
        if (failures.length < 2) failures.push(error);
        this.downSince ??= askedAt;
        this.problem = `Temporal does not answer: ${temporalCause(error)}`;
      }
      await sleep(PING_MS, undefined, { signal }).catch(() => {});
    }
  }

  /** The IDs of its running workflows as Temporal's visibility store has them. Undefined while that does not answer. */
  async running(): Promise<string[] | undefined> {
    const query = `TaskQueue = ${JSON.stringify(this.name)} AND ExecutionStatus = "Running"`;
    try {
      const ids: string[] = [];
      const { workflowService, options } = this.client;
      let nextPageToken: Uint8Array | undefined;
      do {
        const request = { namespace: options.namespace, query, nextPageToken };
        const page = await this.call(() => workflowService.listWorkflowExecutions(request));
        ids.push(...page.executions.flatMap(({ execution }) => execution?.workflowId ?? []));
        nextPageToken = page.nextPageToken;
      } while (nextPageToken?.length);
      if (this.listingFails) this.log.info('Temporal lists workflows again');
      this.listingFails = false;
      return ids;
    } catch (error) {
      if (this.problem || this.signal.aborted) return undefined;
      if (!this.listingFails)
        this.log.warn({ cause: temporalCause(error) }, 'Temporal does not list workflows; work goes on');
      this.listingFails = true;
      return undefined;
    }
  }

  /** By the workflow's own record, which needs no visibility. */
  async isRunning(workflowId: string): Promise<boolean> {
    try {
      const { status } = await this.call(() => this.client.workflow.getHandle(workflowId).describe());
      return status.name === 'RUNNING' || status.name === 'CONTINUED_AS_NEW';
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return false;
      throw error;
    }
  }

  /** Resolves once a workflow that has just been woken has no task or activity pending. It never fails, and gives up in time. */
  async whenIdle(workflowId: string): Promise<void> {
    const began = performance.now();
    for (let ms = IDLE_POLL.firstMs; performance.now() + ms < began + IDLE_POLL.mostMs; ms *= 1.5) {
      await sleep(ms, undefined, { ref: false });
      if (this.signal.aborted) return;
      const raw = await this.call(() => this.client.workflow.getHandle(workflowId).describe()).then(
        (description) => description.raw,
        () => undefined,
      );
      const [activity] = raw?.pendingActivities ?? [];
      // One that a worker has had for this long is waiting for a cluster that is down.
      const isStuck = activity?.lastStartedTime && performance.now() > began + IDLE_POLL.stuckMs;
      if (raw && !raw.pendingWorkflowTask && (!activity || isStuck)) return;
    }
  }

  async wakeOrStart(
    workflowId: string,
    workflowType: string,
    argument: unknown,
    ...signalArgs: object[]
  ): Promise<void> {
    const start = { workflowId, taskQueue: this.name, signal: WAKE, workflowTaskTimeout: '5s' } as const;
    await this.call(() =>
      this.client.workflow.signalWithStart(workflowType, { ...start, args: [argument], signalArgs }),
    );
  }

  /** It starts nothing. A signal that fails is tried again, unless its workflow has ended. */
  signalInTurn(id: string, stillDue = (): boolean => true): void {
    const signal = (): Promise<void> =>
      this.call(() => this.client.workflow.getHandle(id).signal(WAKE)).catch((error) => {
        if (!(error instanceof WorkflowNotFoundError)) this.signalInTurn(id, stillDue);
      });
    this.backlog.add(`signal ${id}`, () => stillDue() && signal());
  }

  /** In their turn, once they can be listed. */
  async wakeRunning(): Promise<void> {
    // The signals follow the list that is being waited for, so they serve this call too.
    if (this.wakingAll) return;
    this.wakingAll = true;
    const { signal } = this;
    let ids = await this.running();
    while (!ids && (await sleep(LIST_AGAIN_MS, true, { signal }).catch(() => false))) ids = await this.running();
    this.wakingAll = false;
    for (const id of ids ?? []) this.signalInTurn(id);
  }

  async register(attributes: SearchAttributes, afterOutage: boolean): Promise<void> {
    // An idle workflow would not set them until something changes.
    if (await attributes.keepRegistered(this.client, afterOutage)) void this.wakeRunning();
  }

  close(): Promise<void> {
    return this.client.connection.close();
  }

  private call<T>(request: () => Promise<T>): Promise<T> {
    return this.client.withDeadline(Date.now() + CALL_DEADLINE_MS, request);
  }
}
