import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { KubeClient } from '../../clients/kube/client.js';
import { ownConfig } from '../../clients/kube/own-config.js';

const POLL_MS = 250;
const START_DEADLINE_MS = 300_000;

/** The folder of a running `quorate dev`, used as a person would use it. */
export class DevFolder {
  protected end?: Error;
  protected client?: KubeClient;

  constructor(readonly dir: string) {}

  get management(): KubeClient {
    if (!this.client) throw new Error('quorate dev is not ready');
    return this.client;
  }

  async ready(): Promise<this> {
    await this.until('quorate dev to start', START_DEADLINE_MS, async () => existsSync(join(this.dir, 'env')));
    this.client = new KubeClient(ownConfig({ kubeconfig: await this.run('printenv', 'KUBECONFIG') }).access);
    return this;
  }

  /** Runs a command, such as kubectl or quorate, in a shell that has sourced `env`. Resolves with what it printed. */
  async run(...command: string[]): Promise<string> {
    const { failed, exitCode, stdout, stderr } = await execa('sh', ...this.inShell(command));
    if (failed) throw new Error(`${command.join(' ')} ended with exit code ${exitCode}: ${stderr}`);
    return stdout;
  }

  /** The same, for a command whose lines are shown as it prints them. */
  async show(onLine: (line: string) => void, ...command: string[]): Promise<void> {
    const child = execa('sh', ...this.inShell(command));
    for await (const line of child.iterable({ from: 'all' })) onLine(line);
    const { failed, exitCode } = await child;
    if (failed) throw new Error(`${command.join(' ')} ended with exit code ${exitCode}`);
  }

  private inShell(
    command: string[],
  ): [string[], { env: Record<string, string>; stdin: 'ignore'; reject: false; all: true }] {
    const shell = ['-c', '. "$0" && exec "$@"', join(this.dir, 'env'), ...command];
    return [
      shell,
      { env: { KUBECACHEDIR: join(this.dir, 'kubectl-cache') }, stdin: 'ignore', reject: false, all: true },
    ];
  }

  /** Saves a cluster's kubeconfig, and resolves with the file's path. */
  async kubeconfigOf(cluster: string): Promise<string> {
    const path = join(this.dir, `${cluster}.kubeconfig`);
    await writeFile(path, await this.run('quorate', 'kubeconfig', cluster), { mode: 0o600 });
    return path;
  }

  /** Undefined between a worker's death and the start of the next. */
  async workerPid(): Promise<number | undefined> {
    return Number(await readFile(join(this.dir, 'worker.pid'), 'utf8').catch(() => '')) || undefined;
  }

  /** Sends the worker SIGKILL, and waits until another has been started. */
  async killWorker(): Promise<{ killed: number; started: number }> {
    const killed = await this.until('a worker', START_DEADLINE_MS, () => this.workerPid());
    process.kill(killed, 'SIGKILL');
    const started = await this.until('another worker', START_DEADLINE_MS, async () => {
      const pid = await this.workerPid();
      return pid !== killed && pid;
    });
    return { killed, started };
  }

  /** Polls until it finds something. It gives up at the deadline, and as soon as `quorate dev` has ended. */
  async until<T>(what: string, deadlineMs: number, check: () => Promise<T | false | undefined>): Promise<T> {
    for (const deadline = Date.now() + deadlineMs; Date.now() < deadline; await sleep(POLL_MS)) {
      if (this.end) throw this.end;
      const found = await check();
      if (found) return found;
    }
    throw new Error(`gave up after waiting ${deadlineMs / 1000} s for ${what}`);
  }
}
