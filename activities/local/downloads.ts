import { setTimeout as sleep } from 'node:timers/promises';

/** Downloads that outlast the reconcile that began them, so that a later one learns how they ended. */
export class Downloads {
  private readonly running = new Map<string, Promise<unknown>>();

  constructor(private readonly waitMs: number) {}

  /** False while it goes on. A failure is thrown once, and the next call starts again. */
  async finish(name: string, start: () => Promise<unknown>): Promise<boolean> {
    const download = this.running.get(name) ?? start();
    this.running.set(name, download);
    const ended = Promise.allSettled([download]);
    if (!(await Promise.race([ended, sleep(this.waitMs, undefined, { ref: false })]))) return false;
    this.running.delete(name);
    await download;
    return true;
  }
}
