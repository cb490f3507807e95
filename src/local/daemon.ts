import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, openSync, readFileSync } from 'node:fs';
import type { Server } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { HOST_ENV, onHost } from './host.js';
import { killRecorded, livePid } from './pid-file.js';

const POLL_MS = 25;
const ALREADY_RUNNING = 75;

interface Launch {
  command: string[];
  env?: Record<string, string>;
  /** A listening socket, sent to a Node program as its first message. */
  socket?: Server;
}

/**
 * A process that outlives the one that starts it, and is found again by its folder. The program writes the file `pid`
 * there once it is up. A lock held while it runs keeps two from running, whoever starts them.
 */
export class Daemon {
  readonly log: string;

  constructor(private readonly folder: string) {
    this.log = join(folder, 'console.log');
  }

  pid(): number | undefined {
    return livePid(join(this.folder, 'pid'));
  }

  async start(launch: Launch): Promise<void> {
    for (let child: ChildProcess | undefined; !this.pid(); await sleep(POLL_MS)) {
      // The lock's holder may be on its way up or on its way down.
      if (!child || child.exitCode === ALREADY_RUNNING) child = await this.spawn(launch);
      else if (child.exitCode !== null || child.signalCode) {
        const lastLine = readFileSync(this.log, 'utf8').trim().split('\n').at(-1);
        throw new Error(`${lastLine} (see ${this.log})`);
      }
    }
  }

  /** Returns when the process has gone, even one that had not yet written its pid. */
  async stop(): Promise<void> {
    while (existsSync(this.folder)) {
      killRecorded(join(this.folder, 'pid'));
      const { exitCode, failed, message } = await onHost('flock', [...this.lock(), 'true'], { reject: false });
      if (!failed) return;
      if (exitCode !== ALREADY_RUNNING && existsSync(this.folder)) throw new Error(message);
      await sleep(POLL_MS);
    }
  }

  private async spawn({ command, env, socket }: Launch): Promise<ChildProcess> {
    const log = openSync(this.log, 'a', 0o600);
    const child = spawn('flock', [...this.lock(), ...command], {
      cwd: this.folder,
      env: { ...HOST_ENV, ...env },
      detached: true,
      stdio: socket ? ['ignore', log, log, 'ipc'] : ['ignore', log, log],
    });
    closeSync(log);
    await once(child, 'spawn');
    // A failure to send shows as the program's exit.
    if (socket) child.send('socket', socket, () => {});
    child.unref();
    child.channel?.unref();
    return child;
  }

  private lock(): string[] {
    return ['--nonblock', '--close', `--conflict-exit-code=${ALREADY_RUNNING}`, join(this.folder, 'lock')];
  }
}
