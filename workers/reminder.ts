import type { Logger } from 'pino';

const AGAIN_MS = 30_000;

/** Warns of a wait when it begins, and then now and again, since its cause may change while it lasts. */
export class Reminder {
  private dueAt = 0;

  constructor(
    private readonly log: Logger,
    private readonly message: string,
    private readonly now = Date.now,
  ) {}

  warn(cause: string): void {
    if (this.now() < this.dueAt) return;
    this.dueAt = this.now() + AGAIN_MS;
    this.log.warn({ cause }, this.message);
  }

  /** The wait is over. */
  reset(): void {
    this.dueAt = 0;
  }
}
