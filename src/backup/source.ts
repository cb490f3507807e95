import { causeOf } from '../api/cause.js';
import { Clusters } from '../api/cluster.js';
import type { ControlPlane } from '../api/control-plane.js';
import { Namespaces, Pods } from '../api/core.js';
import { clusterNameOf } from '../api/objects.js';
import type { EtcdStream } from '../clients/etcd/stream.js';
import type { Kube } from '../clients/kube/kube.js';
import type { Workload, Workloads } from '../clients/workload/workload.js';
import { KUBE_SYSTEM } from '../control-plane/observe/identity.js';
import { etcdNodes, STATIC_PODS } from '../control-plane/read/read.js';
import { readVerified } from '../control-plane/read/verified-workload.js';
import { timelineOf } from './format.js';

/** The member to copy from. It has every write that was acknowledged before it was chosen. */
export interface Source {
  etcd: EtcdStream;
  timeline: string;
  etcdVersion: string;
}

export async function openSource(
  clients: { management: Kube; workloads: Workloads },
  plane: ControlPlane,
  signal: AbortSignal,
): Promise<Source> {
  const key = { namespace: plane.metadata.namespace, name: clusterNameOf(plane) ?? '' };
  const cluster = await clients.management.get(Clusters, key);
  if (!cluster) throw new Error(`Cluster ${key.name} is missing`);
  let etcd: EtcdStream | undefined;
  try {
    return await readVerified(clients, cluster, async (workload) => {
      const { kube } = workload;
      const [system, pods] = await Promise.all([kube.get(Namespaces, KUBE_SYSTEM), kube.list(Pods, STATIC_PODS)]);
      etcd = await workload.etcdStream(await healthyMember(workload, etcdNodes(pods)));
      const { clusterId, version } = await etcd.status(signal);
      return { etcd, timeline: timelineOf(system?.metadata.uid ?? '', clusterId), etcdVersion: version };
    });
  } catch (error) {
    etcd?.close();
    signal.throwIfAborted();
    throw new Error(`etcd is unreachable: ${causeOf(error)}`);
  }
}

/** The first follower that serves a linearizable read, or else the leader. A learner serves none. */
async function healthyMember(workload: Workload, nodes: string[]): Promise<string> {
  if (nodes.length === 0) throw new Error('the cluster has no etcd pod');
  const checks = nodes.map(async (node) => {
    const member = workload.etcd(node);
    const [{ memberId, leaderId }, alarms] = await Promise.all([member.status(), member.alarms(), member.read()]);
    // With the ID 0, etcd cannot tell whose data is wrong.
    if (alarms.some(({ alarm, memberId: id }) => alarm === 'CORRUPT' && (id === memberId || id === '0')))
      throw new Error('it has the alarm CORRUPT');
    return { node, leads: memberId === leaderId };
  });
  const followers = checks.map(async (check) => ((await check).leads ? Promise.reject() : check));
  const chosen = await Promise.any(followers)
    .catch(() => Promise.any(checks))
    .catch(({ errors }: AggregateError) => {
      throw new Error(
        `no member is healthy (${nodes.map((node, at) => `${node}: ${causeOf(errors[at])}`).join('; ')})`,
      );
    });
  return chosen.node;
}
