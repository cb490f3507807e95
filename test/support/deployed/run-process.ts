import { execa } from 'execa';
import getPort from 'get-port';
import { expect } from 'vitest';
import { tied } from '../../../src/local/tied.js';
import { until } from '../workload.js';

export type RunProcess = Awaited<ReturnType<typeof startRun>>;

/** A `quorate run` command with no environment but `env`, and its probes on a free port of loopback. */
export async function startRun(command: string[], env: Record<string, string>) {
  const port = await getPort({ host: '127.0.0.1' });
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
