const QUIET_MS = 1_000;
const LONGEST_MS = 30_000;

/** A freeze of the whole fleet needs the API server more than what follows from it does, so that waits for a pause. */
export class Lull {
  private burst?: { over: Promise<void>; timer: NodeJS.Timeout; since: number };

  note(): void {
    if (this.burst) {
      if (Date.now() < this.burst.since + LONGEST_MS) this.burst.timer.refresh();
      return;
    }
    let end = (): void => {};
    const over = new Promise<void>((resolve) => {
      end = resolve;
    });
    const timer = setTimeout(() => {
      this.burst = undefined;
      end();
    }, QUIET_MS).unref();
    this.burst = { over, timer, since: Date.now() };
  }

  async next(): Promise<void> {
    await this.burst?.over;
  }
}
