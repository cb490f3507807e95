import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { causeOf } from '../../src/api/cause.js';
import type { KubeObject } from '../../src/api/meta.js';
import { refOf } from '../../src/api/objects.js';
import type { Resource } from '../../src/api/resource.js';
import { Informer } from '../../src/kube/informer.js';
import type { Selection } from '../../src/kube/kube.js';
import type { Role, Watching } from '../role.js';
import type { TemporalTarget } from '../temporal.js';
import { Entities } from './entities.js';

const RESOLVE_AGAIN_MS = 5_000;

interface WatcherOptions extends Pick<Watching, 'management' | 'workloads' | 'log' | 'signal'> {
  roles: Role[];
  temporal: TemporalTarget;
  identity: string;
  taskQueue: string;
  afterOutage(): Promise<void>;
}

/** Turns changes in Kubernetes into wake-ups in Temporal, until aborted. */
export async function runWatcher(options: WatcherOptions): Promise<void> {
  const { roles, management, workloads, temporal, log, signal } = options;
  // The client's own retries would hide an outage, and after one every workflow has to look again.
  const connection = Connection.lazy({
    ...temporal.connection,
    interceptors: [],
    channelArgs: { 'grpc.max_reconnect_backoff_ms': 2_000 },
  });
  const entities = new Entities(new Client({ connection, namespace: temporal.namespace }), options);
  const informers = new Map<string, Informer<KubeObject>>();
  const providerListeners = new Map<string, Set<unknown>>();

  function informer<T extends KubeObject>(resource: Resource<T>, selection: Selection = {}): Informer<T> {
    const key = JSON.stringify([resource.apiVersion, resource.kind, selection]);
    const onError = (error: unknown): void => log.warn({ kind: resource.kind, cause: causeOf(error) }, 'watch broke');
    if (!informers.has(key))
      informers.set(key, new Informer<KubeObject>(async () => management, resource, { selection, signal, onError }));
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

  const watching: Watching = {
    management,
    workloads,
    log,
    signal,
    informer,
    onProviderChange(kind, listener) {
      const key = `${kind.kind}.${kind.apiGroup}`;
      const listeners = providerListeners.get(key) ?? new Set();
      if (listeners.has(listener)) return;
      providerListeners.set(key, listeners.add(listener));
      void whenInstalled(kind).then(
        (resource) => resource && informer(resource).onChange((change) => listener(change.object, change)),
      );
    },
    wake: (workflowType, object) => entities.wake(workflowType, refOf(object)),
    retire: (workflowType, object) => entities.retire(workflowType, refOf(object)),
  };
  for (const role of roles) role.watch(watching);

  try {
    await entities.keepRunning();
  } finally {
    await connection.close();
  }
}
