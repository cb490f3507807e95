import { setTimeout as sleep } from 'node:timers/promises';
import { causeOf } from '../../src/api/cause.js';
import { Leases, Secrets } from '../../src/api/core.js';
import type { KubeObject } from '../../src/api/meta.js';
import { refOf } from '../../src/api/objects.js';
import type { Resource } from '../../src/api/resource.js';
import type { Cache } from '../../src/clients/kube/cached.js';
import { Informer } from '../../src/clients/kube/informer.js';
import { KubeError, type Selection } from '../../src/clients/kube/kube.js';
import { withoutBootData } from '../../src/control-plane/read/watched.js';
import { workflowId } from '../../src/sdk/workflow-id.js';
import type { EventWriter } from '../events.js';
import type { Metrics } from '../metrics/metrics.js';
import type { Role, Watching } from '../role.js';
import type { TaskQueue } from '../temporal.js';
import { Auditor } from './audit/auditor.js';
import { announceBlocks } from './blocked.js';
import { Entities } from './entities.js';
import { LostHandovers } from './lost-handovers.js';
import { OutageNotices } from './outage.js';
import { LeaseShard, WHOLE_FLEET } from './shard.js';

const RESOLVE_AGAIN_MS = 5_000;
const SWEEP_MS = 1_000;

interface WatcherOptions extends Pick<Watching, 'management' | 'workloads' | 'backlog' | 'ports' | 'log' | 'signal'> {
  roles: Role[];
  queue: TaskQueue;
  metrics: Metrics;
  events: EventWriter;
  outageGraceMs: number;
  namespace?: string;
  leaseNamespace?: string;
}

interface Watcher {
  entities: Entities;
  /** What keeps it from seeing changes. */
  problems(): string[];
  /** Holds its Lease, and keeps the conditions `TemporalUnavailable` and `HandedOver` true to the facts, until aborted. */
  run(): Promise<unknown>;
}

/** Turns changes in Kubernetes into wake-ups in Temporal, until aborted. */
export function startWatcher({
  roles,
  management,
  workloads,
  queue,
  backlog,
  metrics,
  events,
  outageGraceMs,
  namespace,
  leaseNamespace,
  ports,
  log,
  signal,
}: WatcherOptions): Watcher {
  const entities = new Entities(queue, backlog, log, signal);
  const informers = new Map<string, Informer<KubeObject>>();
  const optional = new Set<string>();
  const caches = new Map<string, Cache>();
  const providerListeners = new Map<string, Set<unknown>>();

  function informer<T extends KubeObject>(
    resource: Resource<T>,
    wanted: Selection = {},
    need?: 'optional',
  ): Informer<T> {
    const selection = { namespace, ...wanted };
    const key = JSON.stringify([resource.apiVersion, resource.kind, selection]);
    const onError = (error: unknown): void => {
      // An API server forbids a kind before it checks whether that is installed.
      const expected = isNotInstalled(error) || (need && error instanceof KubeError && error.reason === 'Forbidden');
      log[expected ? 'debug' : 'warn']({ kind: resource.kind, cause: causeOf(error) }, 'watch broke');
    };
    const keep = resource.kind === Secrets.kind ? withoutBootData : undefined;
    if (!informers.has(key))
      informers.set(
        key,
        new Informer<KubeObject>(async () => management, resource, { selection, keep, signal, onError }),
      );
    // Secrets are followed by label, but are only ever asked for by name.
    if (!wanted.namespace && !wanted.fields && (!wanted.labels || resource.kind === Secrets.kind))
      caches.set(kindOf(resource), informers.get(key) as Cache);
    if (need) optional.add(resource.kind);
    return informers.get(key) as unknown as Informer<T>;
  }

  async function whenInstalled(kind: { apiGroup: string; kind: string }): Promise<Resource | undefined> {
    while (!signal.aborted) {
      const resource = await management.resolve(kind).catch((error) => {
        log.warn({ kind: kind.kind, cause: causeOf(error) }, 'cannot watch a provider kind');
      });
      if (resource) return resource;
      await sleep(RESOLVE_AGAIN_MS, undefined, { signal }).catch(() => {});
    }
    return undefined;
  }

  const shard = leaseNamespace
    ? new LeaseShard({
        management,
        watch: (selection) => informer(Leases, selection, 'optional'),
        namespace: leaseNamespace,
        taskQueue: queue.name,
        started: Promise.resolve().then(() => Promise.all(essential.map(({ tried }) => tried))),
        isReady: () => !queue.problem && problems().length === 0,
        log,
      })
    : undefined;
  const watching: Watching = {
    management,
    workloads,
    log,
    signal,
    backlog,
    shard: shard ?? WHOLE_FLEET,
    ports,
    informer,
    cacheOf: (resource) => caches.get(kindOf(resource)),
    onProviderChange(kind, listener) {
      const key = `${kind.kind}.${kind.apiGroup}`;
      const listeners = providerListeners.get(key) ?? new Set();
      if (listeners.has(listener)) return;
      providerListeners.set(key, listeners.add(listener));
      void whenInstalled(kind).then(
        (resource) => resource && informer(resource).onChange((change) => listener(change.object, change)),
      );
    },
    wake: (workflowType, object, priority) => entities.wake(workflowType, refOf(object), priority),
    wakeInTurn(workflowType, object, wake) {
      const ref = refOf(object);
      entities.wakeInTurn(ref.uid, workflowId(queue.name, workflowType, ref), wake);
    },
    send: (workflowType, object, expected) => entities.send(workflowType, refOf(object), expected),
    leave: (workflowType, object, objectIsGone) => entities.leave(workflowType, refOf(object), objectIsGone),
    retire: (workflowType, object) => entities.retire(workflowType, refOf(object)),
  };
  for (const role of roles) role.watch(watching);
  for (const gauge of roles.flatMap((role) => role.gauges?.(watching) ?? [])) metrics.add(gauge);
  const fleets = roles.flatMap((role) => role.fleets?.(watching) ?? []);
  const auditor = new Auditor(management, log, signal);
  for (const kind of roles.flatMap((role) => role.audited?.(watching) ?? [])) auditor.follow(kind);
  for (const fleet of fleets) {
    auditor.follow({ objects: fleet.groups, serves: fleet.serves });
    metrics.follow(fleet);
    announceBlocks(fleet, events);
  }

  // Providers' kinds come later. A problem with one shows on the control planes that use it, and stops no other.
  const essential = [...informers.values()].filter(({ resource }) => !optional.has(resource.kind));
  const problems = (): string[] =>
    essential.flatMap(({ failure, resource }) =>
      failure && !isNotInstalled(failure) ? `${resource.plural} are not watched: ${causeOf(failure)}` : [],
    );

  const outage = new OutageNotices({ fleets, queue, management, log });
  const lost = new LostHandovers({ fleets, management, events, log });
  async function reportOutages(): Promise<void> {
    while (!signal.aborted) {
      await outage.sweep(outageGraceMs, signal);
      await lost.sweep(signal);
      await sleep(SWEEP_MS, undefined, { signal }).catch(() => {});
    }
  }
  return { entities, problems, run: () => Promise.all([reportOutages(), shard?.hold(signal)]) };
}

function kindOf({ apiVersion, kind }: Resource): string {
  return `${apiVersion} ${kind}`;
}

/** Few management clusters have every kind of control plane. */
function isNotInstalled(error: unknown): boolean {
  return error instanceof KubeError && error.reason === 'NotFound';
}
