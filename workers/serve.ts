import { randomInt } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Runtime } from '@temporalio/worker';
import type { Logger } from 'pino';
import type { Ports } from '../activities/ports.js';
import { Namespaces } from '../src/api/core.js';
import type { KubeClient } from '../src/kube/client.js';
import { WorkloadPool } from '../src/observe/workload-pool.js';
import type { Role } from './role.js';
import type { TemporalTarget } from './temporal.js';
import { runWatcher } from './watcher/watcher.js';
import { RenewableWorker } from './worker.js';

export interface Service {
  /** Starts the name of the task queue. Processes that share it must serve the same roles. */
  name: string;
  roles: Role[];
  management: KubeClient;
  temporal: TemporalTarget;
  log: Logger;
  signal: AbortSignal;
}

/** Runs the watcher and a worker for some roles until aborted. */
export async function serve({ name, roles, management, temporal, log, signal: stop }: Service): Promise<void> {
  installRuntime(log);
  const identity = await identityOf(management);
  const taskQueue = `${name}@${identity}`;
  const workloads = new WorkloadPool(management);
  const ports: Ports = {
    management,
    workloads,
    now: Date.now,
    sleep,
    randomText: (alphabet, length) => Array.from({ length }, () => alphabet[randomInt(alphabet.length)]).join(''),
  };
  const activities = Object.assign({}, ...roles.map((role) => role.activities(ports)));

  const failure = new AbortController();
  const signal = AbortSignal.any([stop, failure.signal]);
  setMaxListeners(0, signal);
  log.info({ taskQueue }, 'serving');
  const worker = new RenewableWorker({ temporal, taskQueue, activities, log, signal });
  // A cached workflow that is ahead of a restored history skips the events that follow, wake-ups among them.
  const afterOutage = (): Promise<void> => worker.renew();
  const parts = [
    worker.run(),
    runWatcher({ roles, management, workloads, temporal, identity, taskQueue, afterOutage, log, signal }),
  ];
  try {
    await Promise.all(parts);
  } finally {
    failure.abort();
    await Promise.allSettled(parts);
    workloads.close();
  }
}

/** Tells management clusters apart that share a Temporal namespace. */
export async function identityOf(management: KubeClient): Promise<string> {
  const uid = (await management.get(Namespaces, { name: 'kube-system' }))?.metadata.uid;
  if (!uid) throw new Error('the management cluster has no kube-system namespace');
  return uid.slice(0, 13);
}

let runtimeInstalled = false;

/** A process has one runtime, which writes to the first log that it is given. */
function installRuntime(log: Logger): void {
  if (runtimeInstalled) return;
  runtimeInstalled = true;
  type Level = 'trace' | 'debug' | 'info' | 'warn' | 'error';
  const at =
    (level: Level) =>
    (message: string, meta: object = {}): void =>
      log[level]({ ...meta, taskToken: undefined }, message);
  Runtime.install({
    shutdownSignals: [],
    telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } },
    logger: {
      log: (level, message, meta) => at(level.toLowerCase() as Level)(message, meta),
      trace: at('trace'),
      debug: at('debug'),
      info: at('debug'),
      warn: at('warn'),
      error: at('error'),
    },
  });
}
