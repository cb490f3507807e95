import { setTimeout as sleep } from 'node:timers/promises';

/** A few sends may follow each other closely; a storm gets one a second, since more would starve the workflow. */
const PACE = { burst: 4, intervalMs: 1_000 };
const RETRY_MS = 1_000;
/** News that holds nothing up waits longer while many have some, so that two looks a second serve them all. */
const LEISURE = { leastMs: 3_000, msEach: 500, mostMs: 20_000 };
/** Most looks during an operation find it still waiting, so many operations at once share ten wake-ups a second. */
const CROWDED = { msEach: 100, mostMs: 10_000 };

/** The senders that are waiting for their pace, and those with a request at leisure. */
export class Crowd {
  size = 0;
  leisurely = 0;

  get leisureMs(): number {
    return Math.max(LEISURE.leastMs, Math.min(LEISURE.mostMs, this.leisurely * LEISURE.msEach));
  }

  get intervalMs(): number {
    return Math.max(PACE.intervalMs, Math.min(CROWDED.mostMs, this.size * CROWDED.msEach));
  }
}

/** Folds any number of requests into few sends, and drops none: a request during a send causes one more send. */
export class Coalescer {
  private requested = false;
  private sending = false;
  private leisure?: object;
  /** How many sends the steady pace had yet to make up for at a time, by a clock that cannot be set back. */
  private debt = { sends: 0, at: 0 };

  constructor(
    private readonly send: () => Promise<void>,
    private readonly signal: AbortSignal,
    private readonly crowd: Crowd,
    private readonly pause: (ms: number) => Promise<unknown> = (ms) => sleep(ms, undefined, { ref: false }),
  ) {}

  request(): void {
    this.requested = true;
    if (!this.sending) void this.drain();
  }

  /** For what holds nothing up. Any send in the next few seconds will do. */
  requestAtLeisure(): void {
    if (this.leisure) return;
    const leisure = {};
    this.leisure = leisure;
    this.crowd.leisurely++;
    void this.pause(this.crowd.leisureMs).then(() => {
      this.crowd.leisurely--;
      if (this.leisure === leisure) this.request();
    });
  }

  private owed(): number {
    return Math.max(0, this.debt.sends - (performance.now() - this.debt.at) / this.crowd.intervalMs);
  }

  private async drain(): Promise<void> {
    this.sending = true;
    while (this.requested && !this.signal.aborted) {
      const heldMs = Math.max(0, this.owed() - (PACE.burst - 1)) * this.crowd.intervalMs;
      const held = Number(heldMs > 0);
      this.crowd.size += held;
      // Even a pause of zero lets the events of one network read become one send.
      await this.pause(heldMs);
      this.crowd.size -= held;
      if (this.signal.aborted) break;
      this.debt = { sends: Math.min(PACE.burst, this.owed() + 1), at: performance.now() };
      this.requested = false;
      this.leisure = undefined;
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
