import { closeSync, openSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { causeOf } from '../../api/cause.js';
import { tied } from '../tied.js';

const READY_DEADLINE_MS = 120_000;
const STOP_GRACE_MS = 10_000;
const POLL_MS = 100;
const QUOTED_LINES = 5;

/** One or more processes that this one started. */
export interface Running {
  /** Resolves when one of them has ended, for whatever reason, with what to tell a person who did not ask for that. */
  ended: Promise<Error>;
  stop(): Promise<void>;
}

interface Launch {
  name: string;
  command: string[];
  logPath: string;
  env?: Record<string, string | undefined>;
  /** For a program that keeps nothing, and is slow to end by itself. */
  stopWith?: 'SIGKILL';
  /** Throws until the program serves. */
  probe?: () => Promise<unknown>;
}

/** Starts a program that cannot outlive this process, and waits until it serves. */
export async function startServer(launch: Launch): Promise<Running & { pid?: number }> {
  const { name, command, logPath, env, stopWith = 'SIGTERM', probe } = launch;
  const log = openSync(logPath, 'a', 0o600);
  const child = execa(...tied(command), {
    // execa's types know only the descriptors below 10.
    stdio: ['ignore', log as 1, log as 2],
    env,
    // Ctrl-C must reach this process alone, which then stops the others in order.
    detached: true,
    reject: false,
  });
  closeSync(log);

  let end: Error | undefined;
  const ended = child.then(async ({ signal, exitCode, originalMessage }) => {
    const how = signal ?? (exitCode === undefined ? originalMessage : `exit code ${exitCode}`);
    // A program that was killed has left no error output.
    const words = signal ? '' : await readFile(logPath, 'utf8').catch(() => '');
    const last = words.split('\n').filter(Boolean).slice(-QUOTED_LINES);
    end = new Error([`${name} ended with ${how}. Its log is ${logPath}.`, ...last].join('\n'));
    return end;
  });
  const stop = async (): Promise<void> => {
    child.kill(stopWith);
    const overdue = setTimeout(() => child.kill('SIGKILL'), STOP_GRACE_MS);
    await ended;
    clearTimeout(overdue);
  };

  for (const deadline = Date.now() + READY_DEADLINE_MS; ; await sleep(POLL_MS)) {
    if (end) throw end;
    try {
      await probe?.();
      return { pid: child.pid, ended, stop };
    } catch (error) {
      if (Date.now() < deadline) continue;
      await stop();
      throw new Error(`${name} did not start serving: ${causeOf(error)}. See ${logPath}.`);
    }
  }
}

/** Starts parts one after another, and stops them in reverse: also when a later one fails to start. */
export async function startTogether<T>(
  start: (add: <Part extends Running>(part: Part) => Part) => Promise<T>,
): Promise<T & Running> {
  const parts: Running[] = [];
  const stop = async (): Promise<void> => {
    for (const part of parts.toReversed()) await part.stop();
  };
  try {
    const whole = await start((part) => {
      parts.push(part);
      return part;
    });
    return { ...whole, ended: Promise.race(parts.map(({ ended }) => ended)), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

export function flags(values: Record<string, string | number | boolean>): string[] {
  return Object.entries(values).map(([name, value]) => `--${name}=${value}`);
}
