import type { Cluster } from '../../api/cluster.js';
import type { ConfigMap, Secret } from '../../api/core.js';
import type { KubeadmConfig } from '../../api/kubeadm-config.js';
import type { Machine } from '../../api/machine.js';
import type { Reading } from '../../objects/last-known.js';

export interface BootstrapView {
  now: number;
  tokenTtlMs: number;
  config: KubeadmConfig;
  machine: Machine;
  cluster: Cluster;
  /** The Secret that has the config's name. */
  data?: Secret;
  /** The token's Secret in the workload cluster, while the token is Quorate's to renew. */
  token?: Reading<Secret | undefined>;
  /** Only until the data is published. */
  sources?: Sources;
}

export interface Sources {
  secrets: Secret[];
  lock?: ConfigMap;
  machines: Machine[];
  /** Used if the config needs a token. */
  freshToken: string;
}
