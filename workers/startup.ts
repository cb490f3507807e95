import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { causeOf } from '../src/api/cause.js';
import { Namespaces } from '../src/api/core.js';
import type { Kube } from '../src/clients/kube/kube.js';
import { Misconfigured } from '../src/clients/kube/misconfigured.js';
import { Reminder } from './reminder.js';

const RETRY_MS = 1_000;
const WAITING = 'waiting for the management cluster';

interface Options {
  management: Pick<Kube, 'get'>;
  prepare?(): Promise<void>;
  log: Logger;
  signal: AbortSignal;
  onProblem(problem: string): void;
}

/**
 * Resolves with the UID of the management cluster's `kube-system`, or with nothing once aborted.
 * A refusal is waited out too: an API server that is starting refuses everyone, and a role may be bound later.
 */
export async function waitForManagement(options: Options): Promise<string | undefined> {
  const { management, prepare, log, signal, onProblem } = options;
  const reminder = new Reminder(log, WAITING);
  async function attempt(): Promise<string> {
    const uid = (await management.get(Namespaces, { name: 'kube-system' }))?.metadata.uid;
    if (!uid) throw new Error('it has no kube-system namespace');
    if (!signal.aborted) await prepare?.();
    return uid;
  }

  onProblem(`${WAITING}: it has not answered yet`);
  // A login, or a server that throttles, can hold an attempt for minutes.
  const stopped = once(signal, 'abort').then(() => undefined);
  while (!signal.aborted) {
    try {
      return await Promise.race([stopped, attempt()]);
    } catch (error) {
      if (error instanceof Misconfigured) throw error;
      onProblem(`${WAITING}: ${causeOf(error)}`);
      reminder.warn(causeOf(error));
    }
    await sleep(RETRY_MS, undefined, { signal }).catch(() => {});
  }
  return undefined;
}
