import { setTimeout as sleep } from 'node:timers/promises';

/** A job that takes longer than `patienceMs` is waiting for a cluster that is down, and holds up no other. */
const PACE = { gapMs: 100, patienceMs: 500, mostRestMs: 2_000 };
/** Of the event loop's time. The rest is kept for news. It must be well above what the probes of a large fleet take. */
const BUSY = 0.8;

type Job = () => unknown;

interface Pacer {
  pause(ms: number): Promise<unknown>;
  /** The milliseconds that this process has spent on anything but waiting. */
  busyMs(): number;
}

const THIS_PROCESS: Pacer = {
  pause: (ms) => sleep(ms, undefined, { ref: false }),
  busyMs: () => performance.eventLoopUtilization().active,
};

/** Work that is due for a whole fleet at once and is no news, as after a start or an outage. It is done in spare time. */
export class Backlog {
  private readonly jobs = { pressing: new Map<string, Job>(), routine: new Map<string, Job>() };
  private draining = false;

  constructor(
    private readonly signal: AbortSignal,
    private readonly pacer = THIS_PROCESS,
  ) {}

  /** A job takes the place of one with the same key. */
  add(key: string, job: Job): void {
    this.jobs[this.jobs.pressing.has(key) ? 'pressing' : 'routine'].set(key, job);
    if (!this.draining) void this.drain();
  }

  /** Puts a job that is still waiting before the routine ones. */
  hasten(key: string): void {
    const job = this.jobs.routine.get(key);
    if (job && this.jobs.routine.delete(key)) this.jobs.pressing.set(key, job);
  }

  drop(key: string): void {
    for (const jobs of Object.values(this.jobs)) jobs.delete(key);
  }

  private async drain(): Promise<void> {
    const { pause, busyMs } = this.pacer;
    this.draining = true;
    // The jobs of one listing are all there, and sorted, before the first is done.
    await pause(0);
    while (!this.signal.aborted) {
      const [next] = this.jobs.pressing.size > 0 ? this.jobs.pressing : this.jobs.routine;
      if (!next) break;
      const [key, job] = next;
      const [beganAt, busyBefore] = [performance.now(), busyMs()];
      this.drop(key);
      await Promise.race([job(), pause(PACE.patienceMs)]);
      const isBusy = (ms: number): boolean => ms < PACE.mostRestMs && busyMs() - busyBefore > BUSY * ms;
      do await pause(PACE.gapMs);
      while (isBusy(performance.now() - beganAt));
    }
    this.draining = false;
  }
}
