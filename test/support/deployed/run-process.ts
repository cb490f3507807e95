import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect } from 'vitest';
import { portFor } from '../../../src/local/stack/ports.js';
import { tied } from '../../../src/local/tied.js';
import { until } from '../workload.js';

export type RunProcess = Awaited<ReturnType<typeof startRun>>;

/** One that no outgoing connection takes during the seconds in which the process starts. */
async function healthPort() {
  const dir = await mkdtemp(join(tmpdir(), 'quorate-'));
  return portFor(dir, 'health').finally(() => rm(dir, { recursive: true }));
}

/** A `quorate run` command with no environment but `env`, and its probes on a free port of loopback. */
export async function startRun(command: string[], env: Record<string, string>) {
  const port = await healthPort();
  const after = command.indexOf('run') + 1;
  const child = execa(...tied(command.toSpliced(after, 0, `--health-port=${port}`)), {
    env: { PATH: process.env.PATH, ...env },
    extendEnv: false,
    reject: false,
    forceKillAfterDelay: false,
  });
  let log = '';
  child.stderr.on('data', (chunk) => {
    log += chunk;
  });

  async function probe(path: string) {
    const response = await fetch(`http://127.0.0.1:${port}${path}`);
    return { status: response.status, text: (await response.text()).trim() };
  }
  const exitCode = async () => (await child).exitCode;
  return {
    pid: child.pid,
    probe,
    exitCode,
    log: () => log,
    ready: () =>
      until(async () => expect(await probe('/readyz').catch(() => log)).toEqual({ status: 200, text: 'ok' })),
    unready: (cause: RegExp) =>
      until(async () =>
        expect(await probe('/readyz').catch(() => log)).toEqual({ status: 503, text: expect.stringMatching(cause) }),
      ),
    stop(signal: NodeJS.Signals = 'SIGTERM') {
      child.kill(signal);
      return exitCode();
    },
  };
}
