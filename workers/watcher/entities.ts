import type { Logger } from 'pino';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import { workflowId } from '../../src/sdk/workflow-id.js';
import type { Priority, Watching } from '../role.js';
import { IDLE_POLL, type TaskQueue, temporalCause } from '../temporal.js';
import { Coalescer, SharedRateLimiter } from './coalescer.js';

/** A sweep lists every workflow, so a larger fleet has fewer. Any wake-up starts a missing workflow too. */
const PINGS_BETWEEN_SWEEPS = { least: 15, perWorkflow: 0.1 };
/** The first failures may be an outage that no ping has found yet. A wake-up is tried about once a second. */
const LOGGED = { atFailure: 3, thenEvery: 300 };
/** Of those that the backlog has woken. With more, a slow Temporal or worker would let their activities time out in the queue. */
const MAX_BUSY = 4;

/** The workflows that should be running, one for each object. */
export class Entities {
  /** In the order of their last wake-up. */
  private readonly wanted = new Map<string, Coalescer>();
  private readonly limiter = new SharedRateLimiter();
  /** How often in a row a wake-up has failed while Temporal was up. */
  private readonly failures = new Map<string, number>();
  /** Those that the last sweep found running with no object. */
  private unwanted = new Set<string>();
  /** Those that another replica wakes. */
  private readonly elsewhere = new Set<string>();
  private readonly busy = new Set<Promise<unknown>>();
  private pings = 0;

  constructor(
    private readonly queue: Pick<
      TaskQueue,
      'name' | 'problem' | 'running' | 'isRunning' | 'wakeOrStart' | 'signalInTurn' | 'whenIdle'
    >,
    private readonly backlog: Watching['backlog'],
    private readonly log: Logger,
    private readonly signal: AbortSignal,
  ) {}

  wake(workflowType: string, ref: EntityRef, priority?: Priority): void {
    const id = workflowId(this.queue.name, workflowType, ref);
    const sender =
      this.wanted.get(id) ?? new Coalescer(() => this.deliver(id, workflowType, ref), this.signal, this.limiter);
    this.elsewhere.delete(id);
    this.wanted.delete(id);
    this.wanted.set(id, sender);
    this.backlog.drop(id);
    if (priority === 'debounced') sender.requestDebounced();
    else sender.request();
  }

  /** It is not held back, since its sender is. One that is not delivered becomes a bare wake-up. */
  send(workflowType: string, ref: EntityRef, expected: object): void {
    const id = workflowId(this.queue.name, workflowType, ref);
    if (!this.wanted.has(id)) this.wake(workflowType, ref);
    else this.queue.wakeOrStart(id, workflowType, ref, expected).catch(() => this.wanted.get(id)?.request());
  }

  /** Has the backlog run `wake`, which wakes this workflow, and go on only while the workers keep up. */
  wakeInTurn(key: string, id: string, wake: () => void): void {
    const job = (): unknown => {
      wake();
      const idle = this.queue.whenIdle(id).finally(() => this.busy.delete(idle));
      return this.busy.add(idle).size >= MAX_BUSY && Promise.race(this.busy);
    };
    this.backlog.add(key, job, IDLE_POLL.mostMs);
  }

  leave(workflowType: string, ref: EntityRef, objectIsGone = false): void {
    const id = workflowId(this.queue.name, workflowType, ref);
    this.wanted.delete(id);
    if (objectIsGone) this.elsewhere.delete(id);
    else this.elsewhere.add(id);
  }

  retire(workflowType: string, ref: EntityRef): void {
    this.wake(workflowType, ref);
    this.wanted.delete(workflowId(this.queue.name, workflowType, ref));
  }

  /** Call whenever Temporal answers a ping. It starts workflows that are missing or have failed, and never fails itself. */
  async keepRunning(afterOutage: boolean): Promise<void> {
    // Temporal may have come back with an older database, and so without signals that it once accepted.
    if (afterOutage) this.wakeAll();
    // Its own replica may have woken one while this process still had it cached, ahead of a restored history.
    if (afterOutage) for (const id of this.elsewhere) this.queue.signalInTurn(id, () => this.elsewhere.has(id));
    const { least, perWorkflow } = PINGS_BETWEEN_SWEEPS;
    if (++this.pings < Math.max(least, perWorkflow * this.wanted.size)) return;
    this.pings = 0;
    const unlisted = new Set(this.wanted.keys());
    const listed = await this.queue.running();
    for (const id of listed ?? []) unlisted.delete(id);
    if (listed) this.wakeUnwanted(listed);
    for (const id of unlisted) {
      this.backlog.add(`check ${id}`, () => this.startIfMissing(id));
      if (listed) this.backlog.prioritize(`check ${id}`);
    }
  }

  /** An object may have gone while no watcher ran. Once each, since another watcher's idle workflow is listed too. */
  private wakeUnwanted(listed: string[]): void {
    const isUnwanted = (id: string): boolean => !this.wanted.has(id) && !this.elsewhere.has(id);
    const unwanted = listed.filter(isUnwanted);
    for (const id of unwanted) if (!this.unwanted.has(id)) this.queue.signalInTurn(id, () => isUnwanted(id));
    this.unwanted = new Set(unwanted);
  }

  /** The list may be far behind, or not to be had. After a failure, the next sweep asks again. */
  private async startIfMissing(id: string): Promise<void> {
    if (!(await this.queue.isRunning(id).catch(() => true))) this.wanted.get(id)?.request();
  }

  /** Those with the latest events come first, since they are the likeliest to be in the middle of something. */
  private wakeAll(): void {
    for (const id of [...this.wanted.keys()].reverse()) this.wakeInTurn(id, id, () => this.wanted.get(id)?.request());
  }

  private async deliver(id: string, workflowType: string, ref: EntityRef): Promise<void> {
    try {
      await this.queue.wakeOrStart(id, workflowType, ref);
      this.failures.delete(id);
    } catch (error) {
      const failures = this.queue.problem ? 0 : (this.failures.get(id) ?? 0) + 1;
      this.failures.set(id, failures);
      const about = { workflowId: id, namespace: ref.namespace, name: ref.name, cause: temporalCause(error) };
      if (failures % LOGGED.thenEvery === LOGGED.atFailure)
        this.log.error(about, 'the workflow cannot be started or woken');
      else this.log.debug(about, 'wake-up not delivered yet');
      throw error;
    }
  }
}
