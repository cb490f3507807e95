import { randomInt } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import type { Logger } from 'pino';
import type { Ports } from '../activities/ports.js';
import { taskQueueName } from '../src/api/temporal/task-queue.js';
import type { KubeClient } from '../src/clients/kube/client.js';
import { WorkloadPool } from '../src/clients/workload/pool.js';
import { DEFAULT_GRACE } from '../src/objects/last-known.js';
import { EventWriter } from './events.js';
import { type HealthAddress, serveHealth } from './health.js';
import { Metrics } from './metrics/metrics.js';
import type { Role } from './role.js';
import { installRuntime } from './runtime.js';
import { waitForManagement } from './startup.js';
import { TaskQueue, type TemporalTarget } from './temporal.js';
import { catchUp } from './watcher/backlog.js';
import { startWatcher } from './watcher/watcher.js';
import { operationSinks } from './worker/operation-sink.js';
import { SearchAttributes } from './worker/search-attributes.js';
import { ActivitySlots } from './worker/slots.js';
import { RenewableWorker } from './worker/worker.js';

export interface Service {
  /** Starts the name of the task queue. Processes that share it must serve the same roles. */
  name: string;
  roles: Role[];
  /** Runs once the management cluster answers, and again after any failure but `Misconfigured`. */
  prepare?(): Promise<void>;
  /** Confines the roles to one Kubernetes namespace, which gets a task queue of its own. */
  namespace?: string;
  /** Where the watchers of one task queue keep their Leases. Without it, each watches the whole fleet. */
  leaseNamespace?: string;
  /** Leaves the other part to other processes. */
  only?: 'watcher' | 'worker';
  health?: HealthAddress;
  /** How long Temporal may be down before the objects say so. */
  outageGraceMs?: number;
  management: KubeClient;
  temporal: TemporalTarget;
  log: Logger;
  signal: AbortSignal;
}

/** What the probes and the metrics go by. */
interface Readiness {
  problems(): string[];
  watching(): boolean;
}

/**
 * Runs the watcher and a worker for some roles until aborted, and then lets the steps that have begun finish. It waits,
 * unready, for a management cluster or a Temporal that is not there yet.
 */
export async function serve(service: Service): Promise<void> {
  const { signal } = service;
  let waiting = 'starting';
  let readiness: Readiness = { problems: () => [waiting], watching: () => false };
  const metrics = new Metrics();
  if (service.only !== 'worker')
    metrics.flag('quorate_watcher_up', 'Whether the watches on the management cluster work', () =>
      readiness.watching(),
    );
  const problems = (): string[] => (signal.aborted ? ['stopping'] : readiness.problems());
  const health = service.health && (await serveHealth(service.health, problems, metrics));
  try {
    const uid = await waitForManagement({
      ...service,
      onProblem(problem) {
        waiting = problem;
      },
    });
    if (!uid) return;
    const running = start(service, uid, metrics);
    readiness = running;
    await running.ended;
  } finally {
    health?.close();
  }
}

function start(service: Service, uid: string, metrics: Metrics): Readiness & { ended: Promise<void> } {
  const { name, roles, namespace, leaseNamespace, only, management, temporal, log } = service;
  const outageGraceMs = service.outageGraceMs ?? DEFAULT_GRACE.connectionMs;
  const taskQueue = taskQueueName(name, uid, namespace);
  // The start may wait for a throttling server as a command does. From here on, no change may go out late.
  management.transport.serves = 'worker';
  const failure = new AbortController();
  const signal = AbortSignal.any([service.signal, failure.signal]);
  setMaxListeners(0, signal);
  const backlog = catchUp(signal, () => management.transport.isSlow());
  const queue = new TaskQueue(taskQueue, temporal, backlog, log, signal);
  const workloads = new WorkloadPool(management);
  const attributes = new SearchAttributes(log);
  const events = new EventWriter(management, log);
  const ports: Ports = {
    announce: (object, notice) => events.announce(object, notice),
    cancellation: () => Context.current().cancellationSignal,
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
  metrics.flag('quorate_temporal_up', 'Whether Temporal answers this process', () => !queue.problem);
  const shared = { namespace, log, signal, metrics };
  const sinks = operationSinks(ports, log, metrics, namespace);
  const slots = new ActivitySlots(management.transport);
  const local = { searchAttributes: async () => attributes.forWorkflow() };
  const reachable = (): boolean => !queue.problem;
  const worker =
    only === 'watcher'
      ? undefined
      : new RenewableWorker({ ...shared, temporal, taskQueue, activities, local, sinks, slots, reachable });
  const watcher =
    only === 'worker'
      ? undefined
      : startWatcher({
          ...shared,
          roles,
          management,
          workloads,
          queue,
          backlog,
          ports,
          events,
          outageGraceMs,
          leaseNamespace,
        });

  async function onAnswer(afterOutage: boolean): Promise<void> {
    // Nothing waits for Temporal's visibility store, which may hang while all else works.
    if (worker && roles.some(({ indexed }) => indexed)) void queue.register(attributes, afterOutage);
    // A cached workflow that is ahead of a restored history skips the events that follow, wake-ups among them.
    if (afterOutage) await worker?.renew();
    if (watcher) void watcher.entities.keepRunning(afterOutage);
    // A watcher in another process may have sent its wake-ups before the cache was gone.
    else if (afterOutage) void queue.wakeRunning();
  }

  function problems(): string[] {
    if (signal.aborted) return ['stopping'];
    return [queue.problem, worker?.problem, ...(watcher?.problems() ?? [])].filter((problem) => problem !== undefined);
  }

  async function run(): Promise<void> {
    const parts = [worker?.run(), queue.follow(onAnswer), watcher?.run()];
    try {
      await Promise.all(parts);
    } finally {
      failure.abort();
      await Promise.allSettled(parts);
      workloads.close();
      await queue.close();
    }
  }
  return { problems, watching: () => watcher?.problems().length === 0, ended: run() };
}
