import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection, type ConnectionOptions, WorkflowNotFoundError } from '@temporalio/client';
import type { Logger } from 'pino';
import { causeOf } from '../src/api/cause.js';
import { WAKE } from '../src/api/messages.js';
import type { Backlog } from './backlog.js';
import type { SearchAttributes } from './search-attributes.js';

const CALL_DEADLINE_MS = 10_000;
const PING_MS = 1_000;

export interface TemporalTarget {
  connection: Pick<ConnectionOptions, 'tls'> & { address: string; apiKey?: string; metadata?: Record<string, string> };
  namespace: string;
}

/** A client for one task queue, which notices when Temporal is away. */
export class TaskQueue {
  /** Why Temporal cannot be used just now. */
  trouble?: string = 'Temporal has not answered yet';
  /** When the present outage began. */
  downSince?: number;
  private readonly client: Client;

  constructor(
    readonly name: string,
    { connection, namespace }: TemporalTarget,
    private readonly backlog: Backlog,
  ) {
    // The client's own retries would hide an outage, and after one every workflow has to look again.
    const options = { ...connection, interceptors: [], channelArgs: { 'grpc.max_reconnect_backoff_ms': 2_000 } };
    this.client = new Client({ connection: Connection.lazy(options), namespace });
  }

  /** Until aborted, calls `onAnswer` each time that Temporal answers a ping. Its failure counts as an outage too. */
  async follow(onAnswer: (afterOutage: boolean) => Promise<void>, log: Logger, signal: AbortSignal): Promise<void> {
    const { workflowService, options } = this.client;
    while (!signal.aborted) {
      const askedAt = Date.now();
      const down = this.downSince !== undefined;
      try {
        // The cheaper call would not show a namespace that is missing, or closed to these credentials.
        await this.call<unknown>(() =>
          this.trouble
            ? workflowService.describeNamespace({ namespace: options.namespace })
            : workflowService.getSystemInfo({}),
        );
        await onAnswer(down);
        if (down) log.info('Temporal answers again');
        this.downSince = undefined;
        this.trouble = undefined;
      } catch (error) {
        if (!down && !signal.aborted) log.warn({ cause: causeOf(error) }, 'Temporal does not answer');
        this.downSince ??= askedAt;
        this.trouble = `Temporal does not answer: ${causeOf(error)}`;
      }
      await sleep(PING_MS, undefined, { signal }).catch(() => {});
    }
  }

  /** The IDs of its running workflows. */
  running(): Promise<string[]> {
    const query = `TaskQueue = ${JSON.stringify(this.name)} AND ExecutionStatus = "Running"`;
    return this.call(async () => {
      const ids = [];
      for await (const { workflowId } of this.client.workflow.list({ query })) ids.push(workflowId);
      return ids;
    });
  }

  async wakeOrStart(workflowId: string, workflowType: string, argument: unknown): Promise<void> {
    const start = { workflowId, taskQueue: this.name, signal: WAKE, workflowTaskTimeout: '5s' } as const;
    await this.call(() => this.client.workflow.signalWithStart(workflowType, { ...start, args: [argument] }));
  }

  /** In their turn. A signal that fails is tried again, unless its workflow has ended. */
  async wakeRunning(): Promise<void> {
    const wakeInTurn = (id: string): void =>
      this.backlog.add(`signal ${id}`, () =>
        this.call(() => this.client.workflow.getHandle(id).signal(WAKE)).catch((error) => {
          if (!(error instanceof WorkflowNotFoundError)) wakeInTurn(id);
        }),
      );
    for (const id of await this.running()) wakeInTurn(id);
  }

  async register(attributes: SearchAttributes, afterOutage: boolean): Promise<void> {
    const wereMissing = attributes.usable === false;
    await this.call(() => attributes.keepRegistered(this.client, afterOutage));
    // An idle workflow would not set them until something changes.
    if (wereMissing && attributes.usable) await this.wakeRunning();
  }

  close(): Promise<void> {
    return this.client.connection.close();
  }

  private call<T>(request: () => Promise<T>): Promise<T> {
    return this.client.withDeadline(Date.now() + CALL_DEADLINE_MS, request);
  }
}
