import type { Logger } from 'pino';
import { causeOf } from '../../src/api/cause.js';
import { type EntityRef, workflowId } from '../../src/api/messages.js';
import type { TaskQueue } from '../temporal.js';
import { Coalescer } from './coalescer.js';

const PINGS_BETWEEN_SWEEPS = 15;

/** The workflows that should be running, one for each object. */
export class Entities {
  private readonly wanted = new Map<string, Coalescer>();
  private pings = 0;

  constructor(
    private readonly queue: TaskQueue,
    private readonly log: Logger,
    private readonly signal: AbortSignal,
  ) {}

  wake(workflowType: string, ref: EntityRef): void {
    const id = workflowId(this.queue.name, workflowType, ref);
    const sender = this.wanted.get(id) ?? new Coalescer(() => this.send(id, workflowType, ref), this.signal);
    this.wanted.set(id, sender);
    sender.request();
  }

  retire(workflowType: string, ref: EntityRef): void {
    this.wake(workflowType, ref);
    this.wanted.delete(workflowId(this.queue.name, workflowType, ref));
  }

  /** Call whenever Temporal answers a ping. It starts workflows that are missing or have failed. */
  async keepRunning(afterOutage: boolean): Promise<void> {
    // Temporal may have come back with an older database, and so without signals that it once accepted.
    if (afterOutage) for (const sender of this.wanted.values()) sender.request();
    if (++this.pings % PINGS_BETWEEN_SWEEPS !== 0) return;
    const missing = new Map(this.wanted);
    for (const id of await this.queue.running()) missing.delete(id);
    for (const sender of missing.values()) sender.request();
  }

  private async send(id: string, workflowType: string, ref: EntityRef): Promise<void> {
    await this.queue.wakeOrStart(id, workflowType, ref).catch((error) => {
      this.log.debug({ workflowId: id, cause: causeOf(error) }, 'wake-up not delivered yet');
      throw error;
    });
  }
}
