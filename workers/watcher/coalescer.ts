import { setTimeout as sleep } from 'node:timers/promises';

/** A few sends may follow each other closely; a storm gets one a second, since more would starve the workflow. */
const PACE = { burst: 4, intervalMs: 1_000 };
const RETRY_MS = 1_000;

/** Folds any number of requests into few sends, and drops none: a request during a send causes one more send. */
export class Coalescer {
  private requested = false;
  private sending = false;
  /** When the sends so far would have been done at the steady pace, by a clock that cannot be set back. */
  private paidUntil = 0;

  constructor(
    private readonly send: () => Promise<void>,
    private readonly signal: AbortSignal,
    private readonly pause: (ms: number) => Promise<unknown> = (ms) => sleep(ms, undefined, { ref: false }),
  ) {}

  request(): void {
    this.requested = true;
    if (!this.sending) void this.drain();
  }

  private async drain(): Promise<void> {
    this.sending = true;
    while (this.requested && !this.signal.aborted) {
      // Even a pause of zero lets the events of one network read become one send.
      await this.pause(Math.max(0, this.paidUntil - performance.now() - (PACE.burst - 1) * PACE.intervalMs));
      if (this.signal.aborted) break;
      this.paidUntil = Math.max(this.paidUntil, performance.now()) + PACE.intervalMs;
      this.requested = false;
      try {
        await this.send();
      } catch {
        this.requested = true;
        await this.pause(RETRY_MS * (0.5 + Math.random()));
      }
    }
    this.sending = false;
  }
}
