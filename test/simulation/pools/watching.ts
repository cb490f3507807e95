import { Nodes } from '../../../src/api/core.js';
import { KubeObject } from '../../../src/api/meta.js';
import type { Listener } from '../../../src/clients/kube/informer.js';
import type { Role, Watching } from '../../../workers/role.js';
import { workloadListeners } from '../../../workers/roles/standalone/workloads.js';
import { WHOLE_FLEET } from '../../../workers/watcher/shard.js';
import { MINUTE, SECOND } from '../clock.js';
import type { PoolWorld } from './world.js';

const PROBE_MS = 10 * SECOND;

/**
 * Runs the production watch functions on the stores. Returns what to call when the link to the workload cluster
 * has changed.
 */
export function watch(world: PoolWorld, roles: Role[], wake: Watching['wake']): () => void {
  const { management, workload, clock, random } = world;
  const listeners = new Map<string, Listener<KubeObject>[]>();
  const following = new Map<unknown, Set<string>>();
  management.onChange((object, before, after) => {
    for (const listener of listeners.get(object.kind) ?? []) listener({ object, before, after });
  });
  const informer = ({ kind }: { kind: string }) => ({
    all: () => management.list({ kind, schema: KubeObject }),
    onChange(listener: Listener<KubeObject>): void {
      listeners.set(kind, [...(listeners.get(kind) ?? []), listener]);
      for (const object of this.all()) listener({ object, before: undefined, after: object });
    },
  });
  const watching = {
    // The production probe and watch of Nodes run in real time, so they are told of no Cluster and modelled below.
    informer: () => ({ onChange() {} }),
    onProviderChange(...[kind, listener]: Parameters<Watching['onProviderChange']>) {
      const kinds = following.get(listener) ?? new Set();
      if (kinds.has(kind.kind)) return;
      following.set(listener, kinds.add(kind.kind));
      informer(kind).onChange((change) => listener(change.object, change));
    },
    shard: WHOLE_FLEET,
    log: { warn() {} },
    wake,
    retire: wake,
  } as unknown as Watching;
  const hearers = workloadListeners(watching);
  watching.informer = informer as unknown as Watching['informer'];
  for (const role of roles) role.watch(watching);

  /** What happened to Nodes while the watch was broken. */
  const missed = new Map<string, { object: KubeObject; after?: KubeObject }>();
  const tell = (change: Parameters<Listener<KubeObject>>[0]): void => {
    const { cluster } = world;
    if (cluster) for (const hearer of hearers) hearer.node?.(cluster, change);
  };
  workload.onChange((object, before, after) => {
    if (object.kind !== Nodes.kind) return;
    if (world.linked) tell({ object, before, after });
    else missed.set(object.metadata.name, { object, after });
  });

  let answered = true;
  let reminder: (() => void) | undefined;
  const probe = (): void => {
    const { cluster, linked } = world;
    reminder?.();
    if (cluster && !(linked && answered)) for (const hearer of hearers) hearer.connection(cluster);
    answered = linked;
    if (!linked) reminder = clock.after(MINUTE, probe);
  };
  return () => {
    clock.after(random.between(1, PROBE_MS), probe);
    if (!world.linked) return;
    for (const { object, after } of missed.values()) tell({ object, before: after ? undefined : object, after });
    missed.clear();
  };
}
