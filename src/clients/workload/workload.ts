import type { Secret } from '../../api/core.js';
import type { EntityRef } from '../../api/temporal/messages.js';
import type { EtcdClient, MetricsPort } from '../etcd/client.js';
import type { EtcdStream } from '../etcd/stream.js';
import type { Kube } from '../kube/kube.js';

/** A workload cluster, reached through its API server. */
export interface Workload<K extends Kube = Kube> {
  kube: K;
  /** The stacked etcd member on a Node. Nothing is dialled before the first call. `again` keeps the connection for the next probe. */
  etcd(node: string, metricsPorts?: readonly MetricsPort[], asked?: 'again'): EtcdClient;
  /** A new connection to that member, which its caller closes. */
  etcdStream(node: string): Promise<EtcdStream>;
  /** The connections to members that lie open, which their caller closes. Without quorum no new one can be made. */
  takeEtcdStreams(): EtcdStream[];
  /** When the serving certificate of the API server on a Node expires, in milliseconds since the epoch. */
  apiServerExpiry(node: string, port: number): Promise<number>;
}

export interface Workloads<K extends Kube = Kube> {
  /** Uses the Cluster's Secrets as they are now, or as `known` has them. It fails when its kubeconfig is missing. */
  connect(cluster: EntityRef, known?: (name: string) => Secret | undefined): Promise<Workload<K>>;
  /** Whether a Kubernetes API answers at `host:port`. It takes no credentials, so a refusal counts as an answer. */
  answers(endpoint: string): Promise<boolean>;
}
