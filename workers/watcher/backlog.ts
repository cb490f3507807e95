import { setTimeout as sleep } from 'node:timers/promises';

const RATE = {
  lanes: 1,
  gapMs: 100,
  /** A job that takes longer is waiting for a cluster that is down, and holds up no other. */
  timeoutMs: 500,
  /** How long a job of each kind waits for spare time, before it is done without. */
  maxRestMs: { urgent: 2_000, routine: 2_000 },
  /** Whether something that the jobs need has no time to spare. */
  isHeld: (): boolean => false,
};
/** Of the event loop's time. The rest is kept for new events. It must be well above what the probes of a large fleet take. */
const BUSY = 0.8;

type Job = { run(): unknown; timeoutMs: number };

interface Scheduler {
  pause(ms: number): Promise<unknown>;
  /** The milliseconds that this process has spent on anything but waiting. */
  busyMs(): number;
}

const THIS_PROCESS: Scheduler = {
  pause: (ms) => sleep(ms, undefined, { ref: false }),
  busyMs: () => performance.eventLoopUtilization().active,
};

/** Work that is due for a whole fleet at once with no new event, as after a start or an outage. It is done in spare time. */
export class Backlog {
  private readonly jobs = { urgent: new Map<string, Job>(), routine: new Map<string, Job>() };
  private readonly rate: typeof RATE;
  private draining = 0;

  constructor(
    private readonly signal: AbortSignal,
    private readonly scheduler = THIS_PROCESS,
    rate: Partial<typeof RATE> = {},
  ) {
    this.rate = { ...RATE, ...rate };
  }

  /** A job takes the place of one with the same key. */
  add(key: string, run: Job['run'], timeoutMs = this.rate.timeoutMs): void {
    this.jobs[this.jobs.urgent.has(key) ? 'urgent' : 'routine'].set(key, { run, timeoutMs });
    if (this.draining < this.rate.lanes) void this.drain();
  }

  /** Puts a job that is still waiting before the routine ones. */
  prioritize(key: string): void {
    const job = this.jobs.routine.get(key);
    if (job && this.jobs.routine.delete(key)) this.jobs.urgent.set(key, job);
  }

  drop(key: string): void {
    for (const jobs of Object.values(this.jobs)) jobs.delete(key);
  }

  private get due(): 'urgent' | 'routine' {
    return this.jobs.urgent.size > 0 ? 'urgent' : 'routine';
  }

  private async drain(): Promise<void> {
    const { pause, busyMs } = this.scheduler;
    const { gapMs, maxRestMs, isHeld } = this.rate;
    this.draining++;
    // The jobs of one listing are all there, and sorted, before the first is done.
    await pause(0);
    while (!this.signal.aborted) {
      const [next] = this.jobs[this.due];
      if (!next) break;
      const [key, { run, timeoutMs }] = next;
      const [beganAt, busyBefore] = [performance.now(), busyMs()];
      this.drop(key);
      await Promise.race([run(), pause(timeoutMs)]);
      const isBusy = (ms: number): boolean =>
        ms < maxRestMs[this.due] && (busyMs() - busyBefore > BUSY * ms || isHeld());
      do await pause(gapMs);
      while (isBusy(performance.now() - beganAt));
    }
    this.draining--;
  }
}

/** Its jobs are reconciles. On a host that is short of CPU, even one in two seconds would keep the others from ending. */
export function catchUp(signal: AbortSignal, isManagementSlow: () => boolean, scheduler?: Scheduler): Backlog {
  return new Backlog(signal, scheduler, { maxRestMs: { urgent: 2_000, routine: 10_000 }, isHeld: isManagementSlow });
}
