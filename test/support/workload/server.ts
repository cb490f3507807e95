import { vi } from 'vitest';
import { startServer } from '../../../src/local/stack/server.js';

/** Waits until `attempt` stops throwing. The limit allows for a machine that is very busy. */
export function until<T>(attempt: () => T | Promise<T>): Promise<T> {
  return vi.waitFor(attempt, { timeout: 120_000, interval: 100 });
}

/** A server process that can be killed, started again on the same data, and frozen. */
export class Server {
  /** Neither ended nor frozen. */
  running = false;
  private started: Awaited<ReturnType<typeof startServer>> | undefined;

  constructor(private readonly launch: Parameters<typeof startServer>[0]) {}

  async start(): Promise<void> {
    this.started = await startServer({ ...this.launch, stopWith: 'SIGKILL' });
    this.running = true;
    void this.started.ended.then(() => {
      this.running = false;
      this.started = undefined;
    });
  }

  async stop(): Promise<void> {
    await this.started?.stop();
  }

  /** Its connections stay open, and new ones are accepted, but nothing answers. */
  freeze(): void {
    this.signal('SIGSTOP');
    this.running = false;
  }

  thaw(): void {
    this.signal('SIGCONT');
    this.running = true;
  }

  private signal(name: NodeJS.Signals): void {
    if (!this.started?.pid) throw new Error(`${this.launch.name} has ended`);
    process.kill(this.started.pid, name);
  }
}
