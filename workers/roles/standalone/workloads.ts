import { causeOf } from '../../../src/api/cause.js';
import { type Cluster, Clusters } from '../../../src/api/cluster.js';
import { Namespaces, type Node, Nodes } from '../../../src/api/core.js';
import { isDeleting, refOf } from '../../../src/api/objects.js';
import type { KubeClient } from '../../../src/clients/kube/client.js';
import { type Change, Informer } from '../../../src/clients/kube/informer.js';
import { memoize } from '../../../src/objects/compare.js';
import { isInitialized } from '../../../src/standalone/plan.js';
import type { Watching } from '../../role.js';
import { probe } from '../../watcher/probe.js';

interface WorkloadListener {
  /** The cluster has begun or ceased to answer, or another one answers in its place. */
  connection(cluster: Cluster): void;
  node?(cluster: Cluster, change: Change<Node>): void;
}

/** One probe and one watch of Nodes for each running cluster of this replica's, shared by the roles. Push a listener to hear them. */
export const workloadListeners = memoize((watching: Watching): WorkloadListener[] => {
  const listeners: WorkloadListener[] = [];
  const followed = new Map<string, AbortController>();

  function start(cluster: Cluster, signal: AbortSignal): void {
    const connect = async (): Promise<KubeClient> => (await watching.workloads.connect(refOf(cluster))).kube;
    const onError = (error: unknown): void =>
      watching.log.debug({ cluster: cluster.metadata.name, cause: causeOf(error) }, 'watch of Nodes broke');
    new Informer(connect, Nodes, { signal, onError }).onChange((change) => {
      for (const listener of listeners) listener.node?.(cluster, change);
    });
    // The roles check for themselves whether it is the right cluster.
    const ask = async (): Promise<string> =>
      (await (await connect()).get(Namespaces, { name: 'kube-system' }))?.metadata.uid ?? '';
    const tell = (): void => {
      for (const listener of listeners) listener.connection(cluster);
    };
    void probe(ask, tell, signal);
  }

  function follow(cluster: Cluster, exists = true): void {
    const { namespace, name, uid } = refOf(cluster);
    if (!exists || isDeleting(cluster) || !isInitialized(cluster) || !watching.shard.owns(namespace, name)) {
      followed.get(uid)?.abort();
      followed.delete(uid);
    } else if (!followed.has(uid)) {
      const stop = new AbortController();
      followed.set(uid, stop);
      start(cluster, AbortSignal.any([watching.signal, stop.signal]));
    }
  }

  const clusters = watching.informer(Clusters);
  clusters.onChange(({ object, after }) => follow(object, after !== undefined));
  watching.shard.onChange(() => {
    // The first probe of each wakes all of its workflows.
    for (const { metadata } of clusters.all()) {
      const followInTurn = (): void => {
        const cluster = clusters.get(metadata);
        if (cluster) follow(cluster);
      };
      if (followed.has(metadata.uid ?? '') !== watching.shard.owns(metadata.namespace, metadata.name))
        watching.backlog.add(`follow ${metadata.uid}`, followInTurn);
    }
  });
  return listeners;
});
