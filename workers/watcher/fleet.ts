import type { Cluster } from '../../src/api/cluster.js';
import type { ControlPlane } from '../../src/api/control-plane.js';
import type { Secret } from '../../src/api/core.js';
import type { DatabaseSize } from '../../src/api/etcd.js';
import type { Machine } from '../../src/api/machine.js';
import type { KubeObject } from '../../src/api/meta.js';
import { clusterNameOf } from '../../src/api/objects.js';
import type { RolloutPolicy } from '../../src/api/rollout-policy.js';
import type { Informer } from '../../src/clients/kube/informer.js';
import type { Group } from '../../src/control-plane/explain/summary.js';
import type { Subject } from '../../src/rollout-policy/rules.js';

/** The control planes or the pools of one kind, on which a role reports to the outside. */
export interface Fleet {
  groups: Pick<Informer<Group>, 'resource' | 'all' | 'get' | 'onChange'>;
  serves(group: Group): boolean;
  /** It was served, and has been taken away without a release. */
  hasLost?: (group: Group) => group is ControlPlane;
  machines: Pick<Informer<Machine>, 'all'>;
  /** Where the certificates of its clusters are. */
  secrets?: Pick<Informer<Secret>, 'get'>;
  /** Of the certificates that no watch shows, as last read. */
  polledExpiries?(group: Group, machines: Machine[]): { certificate: string; object: string; notAfter: number }[];
  /** Of its etcd members, as last probed. Only the replica that watches its cluster has them. */
  databaseSizes?(group: Group): [node: string, size: DatabaseSize][];
  policies?: Pick<Informer<RolloutPolicy>, 'all'>;
  clusters?: Pick<Informer<Cluster>, 'get'>;
  /** The one that writes its status. */
  fieldManager?: string;
}

export function servedIn({ groups, serves }: Fleet): Group[] {
  return groups.all().filter(serves);
}

/** With its Cluster, as the caches have it. */
export function subjectIn<T extends KubeObject>(clusters: Fleet['clusters'], plane: T): Subject<T> {
  return { plane, cluster: clusters?.get({ namespace: plane.metadata.namespace, name: clusterNameOf(plane) ?? '' }) };
}
