import { setTimeout as sleep } from 'node:timers/promises';

/** A few sends may follow each other closely; a storm gets one a second, since more would starve the workflow. */
const RATE = { burst: 4, intervalMs: 1_000 };
const RETRY_MS = 1_000;
/** Debounced requests wait longer when there are many, so that two reconciles a second serve them all. */
const DEBOUNCE = { minMs: 3_000, msEach: 500, maxMs: 20_000 };
/** Most reconciles during an operation find it still waiting, so many operations at once share ten wake-ups a second. */
const SHARED_RATE = { msEach: 100, maxMs: 10_000 };

/** The senders that are being rate limited, and those with a debounced request. */
export class SharedRateLimiter {
  size = 0;
  debouncing = 0;

  get debounceMs(): number {
    return Math.max(DEBOUNCE.minMs, Math.min(DEBOUNCE.maxMs, this.debouncing * DEBOUNCE.msEach));
  }

  get intervalMs(): number {
    return Math.max(RATE.intervalMs, Math.min(SHARED_RATE.maxMs, this.size * SHARED_RATE.msEach));
  }
}

/** Folds any number of requests into few sends, and drops none: a request during a send causes one more send. */
export class Coalescer {
  private requested = false;
  private sending = false;
  private debounce?: object;
  /** How many sends the steady rate had yet to make up for at a time, by a clock that cannot be set back. */
  private bucket = { sends: 0, at: 0 };

  constructor(
    private readonly send: () => Promise<void>,
    private readonly signal: AbortSignal,
    private readonly limiter: SharedRateLimiter,
    private readonly pause: (ms: number) => Promise<unknown> = (ms) => sleep(ms, undefined, { ref: false }),
  ) {}

  request(): void {
    this.requested = true;
    if (!this.sending) void this.drain();
  }

  /** For what holds nothing up. Any send in the next few seconds will do. */
  requestDebounced(): void {
    if (this.debounce) return;
    const debounce = {};
    this.debounce = debounce;
    this.limiter.debouncing++;
    void this.pause(this.limiter.debounceMs).then(() => {
      this.limiter.debouncing--;
      if (this.debounce === debounce) this.request();
    });
  }

  private tokensUsed(): number {
    return Math.max(0, this.bucket.sends - (performance.now() - this.bucket.at) / this.limiter.intervalMs);
  }

  private async drain(): Promise<void> {
    this.sending = true;
    while (this.requested && !this.signal.aborted) {
      const heldMs = Math.max(0, this.tokensUsed() - (RATE.burst - 1)) * this.limiter.intervalMs;
      const held = Number(heldMs > 0);
      this.limiter.size += held;
      // Even a pause of zero lets the events of one network read become one send.
      await this.pause(heldMs);
      this.limiter.size -= held;
      if (this.signal.aborted) break;
      this.bucket = { sends: Math.min(RATE.burst, this.tokensUsed() + 1), at: performance.now() };
      this.requested = false;
      this.debounce = undefined;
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
