import { execa, type ResultPromise } from 'execa';
import { vi } from 'vitest';

/** Waits until `attempt` stops throwing. The limit allows for a machine that is very busy. */
export function until<T>(attempt: () => T | Promise<T>): Promise<T> {
  return vi.waitFor(attempt, { timeout: 120_000, interval: 100 });
}

/** A server process that can be killed, started again on the same data, and frozen. */
export class Server {
  /** Neither ended nor frozen. */
  running = false;
  private process: ResultPromise | undefined;
  private output = '';

  constructor(
    private readonly file: string,
    private readonly args: string[],
    private readonly ready: () => Promise<unknown>,
  ) {}

  async start(): Promise<void> {
    const process = execa(this.file, this.args, { reject: false, buffer: false, killSignal: 'SIGKILL' });
    this.process = process;
    process.stdout.resume();
    process.stderr.on('data', (chunk) => {
      this.output = (this.output + chunk).slice(-4_000);
    });
    this.running = true;
    void process.then(() => {
      this.running = false;
    });
    await until(() => !this.running || this.ready());
    if (!this.running) throw new Error(`${this.file} exited:\n${this.output}`);
  }

  async stop(): Promise<void> {
    this.process?.kill('SIGKILL');
    await this.process;
  }

  /** Its connections stay open, and new ones are accepted, but nothing answers. */
  freeze(): void {
    this.process?.kill('SIGSTOP');
    this.running = false;
  }

  thaw(): void {
    this.running = this.process?.kill('SIGCONT') ?? false;
  }
}
