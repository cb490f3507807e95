import { randomInt } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Ports } from '../activities/ports.js';
import { Namespaces } from '../src/api/core.js';
import type { KubeClient } from '../src/kube/client.js';
import { WorkloadPool } from '../src/observe/workload-pool.js';
import { DEFAULT_GRACE } from '../src/plan/last-known.js';
import { Backlog } from './backlog.js';
import { EventWriter } from './events.js';
import { type HealthAddress, serveHealth } from './health.js';
import { Metrics } from './metrics/metrics.js';
import { operationSinks } from './operations/sink.js';
import type { Role } from './role.js';
import { installRuntime } from './runtime.js';
import { SearchAttributes } from './search-attributes.js';
import { ActivitySlots } from './slots.js';
import { TaskQueue, type TemporalTarget } from './temporal.js';
import { startWatcher } from './watcher/watcher.js';
import { RenewableWorker } from './worker.js';

export interface Service {
  /** Starts the name of the task queue. Processes that share it must serve the same roles. */
  name: string;
  roles: Role[];
  /** Confines the roles to one Kubernetes namespace, which gets a task queue of its own. */
  namespace?: string;
  /** Leaves the other part to other processes. */
  only?: 'watcher' | 'worker';
  health?: HealthAddress;
  /** How long Temporal may be away before the objects say so. */
  outageGraceMs?: number;
  management: KubeClient;
  temporal: TemporalTarget;
  log: Logger;
  signal: AbortSignal;
}

/** Runs the watcher and a worker for some roles until aborted, and then lets the steps that have begun finish. */
export async function serve(service: Service): Promise<void> {
  const {
    name,
    roles,
    namespace,
    only,
    management,
    temporal,
    log,
    outageGraceMs = DEFAULT_GRACE.connectionMs,
  } = service;
  const taskQueue = `${name}@${await identityOf(management)}${namespace ? `/${namespace}` : ''}`;
  // The start may wait for a throttling server as a command does. From here on, no change may go out late.
  management.transport.serves = 'worker';
  const failure = new AbortController();
  const signal = AbortSignal.any([service.signal, failure.signal]);
  setMaxListeners(0, signal);
  const backlog = new Backlog(signal);
  const queue = new TaskQueue(taskQueue, temporal, backlog, log, signal);
  const workloads = new WorkloadPool(management);
  const attributes = new SearchAttributes(log);
  const events = new EventWriter(management, log);
  const ports: Ports = {
    announce: (object, notice) => events.announce(object, notice),
    isSearchable: () => attributes.forWorkflow().length > 0,
    management,
    workloads,
    now: Date.now,
    sleep,
    randomText: (alphabet, length) => Array.from({ length }, () => alphabet[randomInt(alphabet.length)]).join(''),
  };
  const activities = Object.assign({}, ...roles.map((role) => role.activities(ports)));

  log.info({ taskQueue, only }, 'serving');
  if (only !== 'watcher') installRuntime(log);
  const metrics = new Metrics();
  metrics.flag('quorate_temporal_up', 'Whether Temporal answers this process', () => !queue.trouble);
  const shared = { namespace, log, signal, metrics };
  const sinks = operationSinks(ports, log, namespace);
  const slots = new ActivitySlots(management.transport);
  const local = { searchAttributes: async () => attributes.forWorkflow() };
  const worker =
    only === 'watcher'
      ? undefined
      : new RenewableWorker({ ...shared, temporal, taskQueue, activities, local, sinks, slots });
  const watcher =
    only === 'worker'
      ? undefined
      : startWatcher({ ...shared, roles, management, workloads, queue, backlog, events, outageGraceMs });

  async function onAnswer(afterOutage: boolean): Promise<void> {
    // Nothing waits for Temporal's visibility store, which may hang while all else works.
    if (worker && roles.some(({ indexed }) => indexed)) void queue.register(attributes, afterOutage);
    // A cached workflow that is ahead of a restored history skips the events that follow, wake-ups among them.
    if (afterOutage) await worker?.renew();
    if (watcher) void watcher.entities.keepRunning(afterOutage);
    // A watcher in another process may have sent its wake-ups before the cache was gone.
    else if (afterOutage) void queue.wakeRunning();
  }

  function troubles(): string[] {
    if (signal.aborted) return ['stopping'];
    const idle = worker && !worker.polling ? 'the worker is not polling' : undefined;
    return [queue.trouble, idle, ...(watcher?.troubles() ?? [])].filter((trouble) => trouble !== undefined);
  }

  const health = service.health && serveHealth(service.health, troubles, metrics);
  const working = worker?.run().catch(async (error) => {
    await watcher?.lastWords();
    throw error;
  });
  const parts = [health, working, queue.follow(onAnswer), watcher?.reportOutages()];
  try {
    await Promise.all(parts);
  } finally {
    failure.abort();
    await Promise.allSettled(parts);
    workloads.close();
    await queue.close();
    (await health)?.close();
  }
}

/** Tells management clusters apart that share a Temporal namespace. */
export async function identityOf(management: KubeClient): Promise<string> {
  const uid = (await management.get(Namespaces, { name: 'kube-system' }))?.metadata.uid;
  if (!uid) throw new Error('the management cluster has no kube-system namespace');
  return uid.slice(0, 13);
}
