import { ControlPlaneHook, HookPrefix } from '../../../api/names.js';

export const Rke2Annotation = {
  /** On a Machine: `serverConfig` as it was when the Machine was made, in JSON. */
  serverConfig: 'controlplane.cluster.x-k8s.io/rke2-server-configuration',
  /** On a Machine: the ConfigMap that `manifestsConfigMapReference` named. Upstream keeps no record of it. */
  manifests: 'quorate.dev/manifests',
  legacy: 'controlplane.cluster.x-k8s.io/legacy',
  loadBalancerExclusion: 'rke2.controlplane.cluster.x-k8s.io/load-balancer-exclusion',
  turtlesAgent: 'cluster-api.cattle.io/turtles-system-agent',
  /** On a Node: the request that RKE2 remove its member, Quorate's time of it, and RKE2's answer. */
  remove: 'etcd.rke2.cattle.io/remove',
  removalAskedAt: 'quorate.dev/removal-asked-at',
  removed: 'etcd.rke2.cattle.io/removed-node-name',
} as const;

export const Rke2Hook = {
  cleanup: ControlPlaneHook.rke2,
  loadBalancer: `${HookPrefix.preDrain}rke2-lb-exclusion`,
} as const;
