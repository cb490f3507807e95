import type { Logger } from 'pino';
import type { Gauge } from 'prom-client';
import type { Ports } from '../activities/ports.js';
import type { KubeObject } from '../src/api/meta.js';
import type { Resource } from '../src/api/resource.js';
import type { Cache } from '../src/clients/kube/cached.js';
import type { KubeClient } from '../src/clients/kube/client.js';
import type { Change, Informer } from '../src/clients/kube/informer.js';
import type { Selection } from '../src/clients/kube/kube.js';
import type { Workloads } from '../src/clients/workload/workload.js';
import type { Audited } from './watcher/audit/auditor.js';
import type { Backlog } from './watcher/backlog.js';
import type { Fleet } from './watcher/fleet.js';
import type { Shard } from './watcher/shard.js';

/** One of Quorate's controllers. Roles talk to each other only through Kubernetes objects. */
export interface Role {
  activities(ports: Ports): object;
  watch(watching: Watching): void;
  /** Its workflows set search attributes. */
  indexed?: boolean;
  /** What it reports on, in metrics, Events and the condition `TemporalUnavailable`. */
  fleets?(watching: Watching): Fleet[];
  /** What has an audit trail, beside its fleets. */
  audited?(watching: Watching): Audited<KubeObject>[];
  /** Further metrics, which read its caches at each scrape. */
  gauges?(watching: Watching): Gauge[];
}

export type ProviderListener = (object: KubeObject, change: Change<KubeObject>) => void;

/** A change that no step waits for is best batched with the next one that matters. */
export type Priority = 'immediate' | 'debounced';

/** What the watcher offers a role. */
export interface Watching {
  management: KubeClient;
  workloads: Workloads<KubeClient>;
  log: Logger;
  /** Aborted when the process stops. */
  signal: AbortSignal;
  backlog: Pick<Backlog, 'add' | 'prioritize' | 'drop'>;
  shard: Shard;
  /** For what a role does outside an activity. */
  ports: Ports;
  /** Follows objects in the management cluster. Roles that ask for the same ones share a watch. The process is ready without an optional one. */
  informer<T extends KubeObject>(resource: Resource<T>, selection?: Selection, need?: 'optional'): Informer<T>;
  /** All objects of a kind, if some role follows them all. */
  cacheOf(resource: Resource): Cache | undefined;
  /** Follows a provider's kind, once it is installed. Asking again with the same listener and kind does nothing. */
  onProviderChange(kind: { apiGroup: string; kind: string }, listener: ProviderListener): void;
  /** Wakes the object's workflow, and from now on starts it again whenever it is missing. */
  wake(workflowType: string, object: KubeObject, priority?: Priority): void;
  /** Has the backlog run `wake` under the object's UID, and go on only while the workers keep up. */
  wakeInTurn(workflowType: string, object: KubeObject, wake: () => void): void;
  /** Wakes it at once, with what it is expected to find. */
  send(workflowType: string, object: KubeObject, expected: object): void;
  /** Leaves the object's workflow to another replica, until it is woken again. */
  leave(workflowType: string, object: KubeObject, objectIsGone?: boolean): void;
  /** Wakes the object's workflow one last time, so that it can end. */
  retire(workflowType: string, object: KubeObject): void;
}
