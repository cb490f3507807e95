// Names under x-k8s.io are upstream's, so that either side can finish the other's work.

export const Label = {
  clusterName: 'cluster.x-k8s.io/cluster-name',
  controlPlane: 'cluster.x-k8s.io/control-plane',
  controlPlaneName: 'cluster.x-k8s.io/control-plane-name',
  deploymentName: 'cluster.x-k8s.io/deployment-name',
  poolName: 'cluster.x-k8s.io/pool-name',
  setName: 'cluster.x-k8s.io/set-name',
  templateHash: 'machine-template-hash',
  controlPlaneNode: 'node-role.kubernetes.io/control-plane',
  drain: 'cluster.x-k8s.io/drain',
  topologyOwned: 'topology.cluster.x-k8s.io/owned',
  watcherOf: 'quorate.dev/watcher-of',
  /** On a seed's Secret: the UID of its ClusterRestore. */
  seedOf: 'quorate.dev/seed-of',
  /** On a CA's Secret, while a rotation has put more than one certificate in it. Backups keep labels. */
  caBundle: 'quorate.dev/ca-bundle',
} as const;

export const Annotation = {
  paused: 'cluster.x-k8s.io/paused',
  deleteMachine: 'cluster.x-k8s.io/delete-machine',
  remediateMachine: 'cluster.x-k8s.io/remediate-machine',
  skipRemediation: 'cluster.x-k8s.io/skip-remediation',
  clonedFromName: 'cluster.x-k8s.io/cloned-from-name',
  clonedFromGroupKind: 'cluster.x-k8s.io/cloned-from-groupkind',
  skipCoreDns: 'controlplane.cluster.x-k8s.io/skip-coredns',
  skipKubeProxy: 'controlplane.cluster.x-k8s.io/skip-kube-proxy',
  remediationInProgress: 'controlplane.cluster.x-k8s.io/remediation-in-progress',
  remediationFor: 'controlplane.cluster.x-k8s.io/remediation-for',
  updateInProgress: 'in-place-updates.internal.cluster.x-k8s.io/update-in-progress',
  pendingHooks: 'runtime.cluster.x-k8s.io/pending-hooks',
  upgradeStep: 'topology.internal.cluster.x-k8s.io/upgrade-step',
  deleteForMove: 'clusterctl.cluster.x-k8s.io/delete-for-move',
  certificatesExpiry: 'machine.cluster.x-k8s.io/certificates-expiry',
  excludeDrain: 'machine.cluster.x-k8s.io/exclude-node-draining',
  excludeVolumeWait: 'machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach',
  revision: 'machinedeployment.clusters.x-k8s.io/revision',
  desiredReplicas: 'machinedeployment.clusters.x-k8s.io/desired-replicas',
  maxReplicas: 'machinedeployment.clusters.x-k8s.io/max-replicas',
  skipPreflightChecks: 'machineset.cluster.x-k8s.io/skip-preflight-checks',
  autoscalerMinSize: 'cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size',
  autoscalerMaxSize: 'cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size',

  initialized: 'quorate.dev/initialized',
  /** On an initialised control plane: the UID of its cluster's kube-system Namespace. */
  clusterUid: 'quorate.dev/cluster-uid',
  /** On a control plane: its UID, once it is known to have been deleted in the foreground. */
  deletedInForeground: 'quorate.dev/deleted-in-foreground',
  intent: 'quorate.dev/intent',
  /** The long task that is in flight. */
  task: 'quorate.dev/task',
  /** Each new value asks for every etcd member to be defragmented once. */
  defragment: 'quorate.dev/defragment',
  /** How far that has come, or how it has ended. */
  defragmented: 'quorate.dev/defragmented',
  /** When Quorate last defragmented each etcd member without being asked. */
  autoDefragmented: 'quorate.dev/auto-defragmented',
  /** How far the recovery from etcd's alarm NOSPACE has come, or when the last one ended. */
  spaceRecovery: 'quorate.dev/space-recovery',
  /** On a control plane: a person's request to renew or rotate its CAs, and how far they allow it to go. */
  caRequest: 'quorate.dev/ca-request',
  /** How far that has come. */
  caProgress: 'quorate.dev/ca-progress',
  /** On a Secret or a Machine: the phase that it was made in. On a Node: a person's word that it has that phase's CAs. */
  caPhase: 'quorate.dev/ca-phase',
  /** On a control plane: the last restore after which the cluster was given the present CAs. */
  caPublishedFor: 'quorate.dev/ca-published-for',
  /** On a control plane: the ClusterRestore that it is under. */
  restore: 'quorate.dev/restore',
  /** On a control plane: a person's word that it is a new cluster, although the store has backups under its name. */
  startAfresh: 'quorate.dev/start-afresh',
  /** On the Machine that a restore starts from: the Secret that it boots with. */
  seed: 'quorate.dev/seed',
  seedStage: 'quorate.dev/seed-stage',
  /** On a Machine that a restore has deleted: a person's word that its host is off for good. */
  hostIsOff: 'quorate.dev/host-is-off',
  /** `takeover` or `release`, while that command is half way. It holds Quorate still. */
  handover: 'quorate.dev/handover',
  /** On a control plane: the Machines that a person wants replaced, by name, with commas between. */
  replace: 'quorate.dev/replace',
  /** On a control plane, a pool or a policy: the reason of the hold that has no name. */
  hold: 'quorate.dev/hold',
  /** On a control plane: that its current change waits for no policy, and for none of the holds that it had then. */
  override: 'quorate.dev/override',
  /** What people have asked of the object, oldest first. */
  audit: 'quorate.dev/audit',
  progress: 'quorate.dev/rollout-progress',
  stamp: 'quorate.dev/stamp',
  propagated: 'quorate.dev/propagated',
  unreachableSince: 'quorate.dev/unreachable-since',
  etcdUnreachableSince: 'quorate.dev/etcd-unreachable-since',
  /** On a Cluster, to wake upstream's core. Its value means nothing to anybody else. */
  controlPlaneChanged: 'quorate.dev/control-plane-changed',
  tokenRevoked: 'quorate.dev/token-revoked',
  joined: 'quorate.dev/joined',
  /** On a Machine: that its etcd member is being removed, or has been. */
  memberRemoval: 'quorate.dev/member-removal',
  /** On a control plane: the stamp of a change that missing Machines may be made from, although its rollout waits. */
  allowRepair: 'quorate.dev/allow-repair',
  /** On a control plane: whether an extension would make its current change in place. */
  inPlaceAnswer: 'quorate.dev/in-place-answer',
  /** On a Machine and its bootstrap config: the in-place update that it is in. */
  inPlaceUpdate: 'quorate.dev/in-place-update',
  /** On kubeadm-config, during a rollout: the stamp of the spec that it was written for. */
  writtenFor: 'quorate.dev/written-for',
  /** On a KubeadmConfig whose token Quorate chose: `issued`, and `retired` once its Machine has a Node. */
  joinToken: 'quorate.dev/join-token',
  /** On a control plane whose boot data Quorate renders too. The commands learn from it what that rules out. */
  standalone: 'quorate.dev/standalone',
  crdDigest: 'quorate.dev/crd-digest',
  /** Only in snapshots, on a Secret whose values have been emptied: when it expires, and why it cannot be used. */
  notAfter: 'quorate.dev/not-after',
  unusable: 'quorate.dev/unusable',
  /** Likewise: that its kubeconfig has the names and the identity which a control plane's controller gives one. */
  adminKubeconfig: 'quorate.dev/admin-kubeconfig',
} as const;

/** The Machine condition that stays True once its own Node and its etcd member have been seen together. */
export const JOINED = 'ControlPlaneJoined';

/** The value of the `paused` annotation that hands a control plane to Quorate. */
export const HANDED_OVER = 'quorate';

export const Prefix = {
  /** The ticket that a gate is open for: by the gate's name on a control plane, and by the wave's on a policy. */
  gate: 'gate.quorate.dev/',
  /** On a policy: the tickets that are approved in a wave. */
  approved: 'approved.quorate.dev/',
  /** The reason of a named hold. */
  hold: 'hold.quorate.dev/',
} as const;

/** The reasons of `Waiting` for which a rollout is stopped on purpose. */
export const PacedWait = {
  held: 'RolloutHeld',
  halted: 'RolloutHalted',
  wave: 'RolloutWave',
  emptyWave: 'RolloutWaveEmpty',
  approval: 'RolloutApproval',
  window: 'RolloutWindow',
  turn: 'RolloutTurn',
  gate: 'RolloutGate',
  waveGate: 'RolloutWaveGate',
  soak: 'RolloutSoak',
} as const;

export function isPacedWait(reason: string | undefined): boolean {
  return Object.values(PacedWait).some((paced) => paced === reason);
}

export const HookPrefix = {
  preDrain: 'pre-drain.delete.hook.machine.cluster.x-k8s.io/',
  preTerminate: 'pre-terminate.delete.hook.machine.cluster.x-k8s.io/',
} as const;

export const Finalizer = {
  cluster: 'cluster.cluster.x-k8s.io',
  machine: 'machine.cluster.x-k8s.io',
  machineDeployment: 'cluster.x-k8s.io/machinedeployment',
} as const;

export const CLUSTER_SECRET_TYPE = 'cluster.x-k8s.io/secret';

export type SecretPurpose =
  'ca' | 'cca' | 'etcd' | 'peer-etcd' | 'proxy' | 'sa' | 'apiserver-etcd-client' | 'kubeconfig';

export function secretName(cluster: string, purpose: SecretPurpose): string {
  return `${cluster}-${purpose}`;
}

/** A kubelet with `--cloud-provider=external` registers with this taint, and the cloud controller takes it off. */
export const CLOUD_TAINT = 'node.cloudprovider.kubernetes.io/uninitialized';

/** Each kind of control plane holds a Machine with its own hook until the Machine's member has left etcd. */
export const ControlPlaneHook = {
  kubeadm: `${HookPrefix.preTerminate}kcp-cleanup`,
  rke2: `${HookPrefix.preTerminate}rke2-cleanup`,
} as const;
