import type { Logger } from 'pino';
import { causeOf } from '../../src/api/cause.js';
import { type EntityRef, workflowId } from '../../src/api/messages.js';
import type { Haste, Watching } from '../role.js';
import type { TaskQueue } from '../temporal.js';
import { Coalescer, Crowd } from './coalescer.js';

/** A sweep lists every workflow, so a larger fleet has fewer. Any wake-up starts a missing workflow too. */
const PINGS_BETWEEN_SWEEPS = { least: 15, perWorkflow: 0.1 };

/** The workflows that should be running, one for each object. */
export class Entities {
  /** In the order of their last wake-up. */
  private readonly wanted = new Map<string, Coalescer>();
  private readonly crowd = new Crowd();
  private pings = 0;

  constructor(
    private readonly queue: TaskQueue,
    private readonly backlog: Watching['backlog'],
    private readonly log: Logger,
    private readonly signal: AbortSignal,
  ) {}

  wake(workflowType: string, ref: EntityRef, haste?: Haste): void {
    const id = workflowId(this.queue.name, workflowType, ref);
    const sender =
      this.wanted.get(id) ?? new Coalescer(() => this.send(id, workflowType, ref), this.signal, this.crowd);
    this.wanted.delete(id);
    this.wanted.set(id, sender);
    this.backlog.drop(id);
    if (haste === 'atLeisure') sender.requestAtLeisure();
    else sender.request();
  }

  retire(workflowType: string, ref: EntityRef): void {
    this.wake(workflowType, ref);
    this.wanted.delete(workflowId(this.queue.name, workflowType, ref));
  }

  /** Call whenever Temporal answers a ping. It starts workflows that are missing or have failed. */
  async keepRunning(afterOutage: boolean): Promise<void> {
    // Temporal may have come back with an older database, and so without signals that it once accepted.
    if (afterOutage) this.wakeInTurn([...this.wanted.keys()]);
    const { least, perWorkflow } = PINGS_BETWEEN_SWEEPS;
    if (++this.pings < Math.max(least, perWorkflow * this.wanted.size)) return;
    this.pings = 0;
    const missing = new Set(this.wanted.keys());
    for (const id of await this.queue.running()) missing.delete(id);
    this.wakeInTurn([...missing]);
    for (const id of missing) this.backlog.hasten(id);
  }

  /** Those that had news last come first, since they are the likeliest to be in the middle of something. */
  private wakeInTurn(ids: string[]): void {
    for (const id of ids.toReversed()) this.backlog.add(id, () => this.wanted.get(id)?.request());
  }

  private async send(id: string, workflowType: string, ref: EntityRef): Promise<void> {
    await this.queue.wakeOrStart(id, workflowType, ref).catch((error) => {
      this.log.debug({ workflowId: id, cause: causeOf(error) }, 'wake-up not delivered yet');
      throw error;
    });
  }
}
