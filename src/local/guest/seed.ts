import type { Kubelet, NodeProviderID } from '../../api/local.js';

// What the host and a machine's first process tell each other.

/** In the folder `seed`, which the machine can only read, beside `user-data`. */
export interface Identity {
  /** The host name. */
  name: string;
  providerId: string;
  /** Unset means `Immediate`. */
  nodeProviderID?: NodeProviderID;
  /** Unset means `StandIn`. */
  kubelet?: Kubelet;
  /** Of Kubernetes. */
  version: string;
  address: string;
  relayPort: number;
  /** Of the store for backups, where there is one. */
  storePort?: number;
}

export const IDENTITY_FILE = 'identity.json';
export const USER_DATA_FILE = 'user-data';

/** Paths on the machine. The result is `succeeded` or `failed`, once the bootstrap data has run to its end. */
export const BOOTSTRAP_RESULT = '/var/lib/quorate/bootstrap-result';
export const BOOTSTRAP_LOG = '/var/log/bootstrap.log';

/** The image of each pod's sandbox, under a real kubelet. */
export const PAUSE_IMAGE = 'registry.k8s.io/pause:3.10';
