import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import { causeOf } from '../../src/api/cause.js';
import { type EntityRef, WAKE, workflowId } from '../../src/api/messages.js';
import { Coalescer } from './coalescer.js';

const CALL_DEADLINE_MS = 10_000;
const PING_MS = 1_000;
const PINGS_BETWEEN_SWEEPS = 15;

interface Options {
  identity: string;
  taskQueue: string;
  /** Runs when Temporal answers again, before the workflows are woken. */
  afterOutage(): Promise<void>;
  log: Logger;
  signal: AbortSignal;
}

/** The workflows that should be running, one for each object. */
export class Entities {
  private readonly wanted = new Map<string, Coalescer>();

  constructor(
    private readonly client: Client,
    private readonly options: Options,
  ) {}

  wake(workflowType: string, ref: EntityRef): void {
    const id = workflowId(this.options.identity, workflowType, ref);
    const sender = this.wanted.get(id) ?? new Coalescer(() => this.send(id, workflowType, ref), this.options.signal);
    this.wanted.set(id, sender);
    sender.request();
  }

  retire(workflowType: string, ref: EntityRef): void {
    this.wake(workflowType, ref);
    this.wanted.delete(workflowId(this.options.identity, workflowType, ref));
  }

  /** Until aborted: starts workflows that are missing or have failed, and wakes all of them after an outage. */
  async keepRunning(): Promise<void> {
    const { afterOutage, signal, log } = this.options;
    let down = false;
    for (let ping = 1; await sleep(PING_MS, true, { signal }).catch(() => false); ping++) {
      try {
        await this.call(() => this.client.workflowService.getSystemInfo({}));
        if (down) {
          await afterOutage();
          // Temporal may have come back with an older database, and so without signals that it once accepted.
          for (const sender of this.wanted.values()) sender.request();
        }
        down = false;
        if (ping % PINGS_BETWEEN_SWEEPS === 0) await this.sweep();
      } catch (error) {
        if (!down && !signal.aborted) log.warn({ cause: causeOf(error) }, 'Temporal does not answer');
        down = true;
      }
    }
  }

  private async sweep(): Promise<void> {
    const missing = new Map(this.wanted);
    const query = `TaskQueue = ${JSON.stringify(this.options.taskQueue)} AND ExecutionStatus = "Running"`;
    await this.call(async () => {
      for await (const running of this.client.workflow.list({ query })) missing.delete(running.workflowId);
    });
    for (const sender of missing.values()) sender.request();
  }

  private async send(id: string, workflowType: string, ref: EntityRef): Promise<void> {
    const { taskQueue, log } = this.options;
    const start = { workflowId: id, taskQueue, signal: WAKE, workflowTaskTimeout: '5s' } as const;
    await this.call(() => this.client.workflow.signalWithStart(workflowType, { ...start, args: [ref] })).catch(
      (error) => {
        log.debug({ workflowId: id, cause: causeOf(error) }, 'wake-up not delivered yet');
        throw error;
      },
    );
  }

  private call<T>(request: () => Promise<T>): Promise<T> {
    return this.client.withDeadline(Date.now() + CALL_DEADLINE_MS, request);
  }
}
