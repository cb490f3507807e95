import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { tied } from '../../local/tied.js';
import { QUORATE_BIN } from '../../package-root.js';
import { DevFolder } from './dev-folder.js';

/** A `quorate dev` in a child process. */
export class DevProcess extends DevFolder {
  private readonly child;

  constructor(dir: string, bin = QUORATE_BIN, flags: string[] = []) {
    super(dir);
    // One that was killed has left this behind.
    rmSync(join(dir, 'env'), { force: true });
    this.child = execa(...tied([process.execPath, bin, 'dev', '--dir', dir, ...flags], 'TERM'), {
      stdin: 'ignore',
      reject: false,
      forceKillAfterDelay: false,
    });
    void this.child.then(({ stderr, signal, exitCode }) => {
      this.end = new Error(`quorate dev ended with ${signal ?? `exit code ${exitCode}`}\n${stderr}`);
    });
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  /** Resolves when the process has ended, with its exit code. */
  async ended(): Promise<{ exitCode?: number; stdout: string; stderr: string }> {
    const { exitCode, stdout, stderr } = await this.child;
    this.client?.close();
    return { exitCode, stdout, stderr };
  }

  stop(signal: NodeJS.Signals = 'SIGTERM'): ReturnType<DevProcess['ended']> {
    this.child.kill(signal);
    return this.ended();
  }
}
