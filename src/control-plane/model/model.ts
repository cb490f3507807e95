import type { Cluster } from '../../api/cluster.js';
import type { ControlPlane, ControlPlaneStatus } from '../../api/control-plane.js';
import type { Node, Pod, Secret } from '../../api/core.js';
import type { EtcdReport, Member } from '../../api/etcd.js';
import type { MachineHealthCheck } from '../../api/health-check.js';
import type { KeyAlgorithm } from '../../api/kubeadm-config.js';
import type { Machine } from '../../api/machine.js';
import type { KubeObject } from '../../api/meta.js';
import type { SecretPurpose } from '../../api/names.js';
import type { InPlaceUpdate } from '../../api/records.js';
import type { Resource } from '../../api/resource.js';
import type { RolloutPolicy } from '../../api/rollout-policy.js';
import type { HousekeepingName, HousekeepingTask } from '../../api/temporal/decision.js';
import type { FieldChange } from '../../objects/compare.js';
import type { DesiredCondition } from '../../objects/conditions.js';
import type { GracePeriods, Reading } from '../../objects/last-known.js';
import type { Effect, Write } from '../../objects/write.js';
import type { Remark } from './fields.js';

/** What differs between kinds of control plane. The planner, the sagas and the quorum rules do not. */
export interface Distro {
  controlPlanes: Resource<ControlPlane>;
  bootstrapConfigs: Resource;
  /** The first is set, and all are removed. */
  finalizers: [string, ...string[]];
  /** Our pre-terminate hook, which holds a Machine until its member has left etcd. */
  hook: string;
  /** The annotations that a Machine gets when that hook is released. */
  onRelease?: Record<string, string>;
  fieldManager: string;
  /** For an upstream controller that acknowledges no pause: how long its running pass is given to end. */
  quietPeriodMs?: number;
  /** The CA that signs the kubeconfig's certificate. */
  clientAuthority: SecretPurpose;
  /** Upstream's controller gives the kubeconfig Secret no type that tells it from a supplied one. */
  untypedKubeconfig?: boolean;
  /** Whether upstream makes a Machine's readiness wait for the control plane's conditions on it. */
  gatesReadiness: boolean;
  /** What upstream's webhooks fill in on every write. */
  deletionDefaults: Machine['spec']['deletion'];
  /** The static pods of a control plane Node, each with the Machine condition that reports it. */
  staticPods: { component: string; condition: string }[];
  /** One verdict for each of those conditions, from the verdict on each pod. */
  componentHealth(replica: Replica, pods: [component: string, DesiredCondition][]): DesiredCondition[];
  /** What housekeeping reads in the workload cluster, beside Nodes and static pods. */
  workloadObjects: { resource: Resource; key: { namespace?: string; name: string } }[];
  /** Replaces what may be secret in one of this distribution's objects by digests. */
  redact(object: KubeObject): KubeObject;
  resolveSpec(plane: ControlPlane): ResolvedSpec;
  /** The control plane with the version and the bootstrap spec that this Machine was made from. */
  asMadeFor(plane: ControlPlane, machine: Machine, config: KubeObject): ControlPlane;
  /** Absent where the first Machine's bootstrap config is like the others'. */
  isInitConfig?(config: KubeObject): boolean;
  /** A joining Machine's bootstrap spec, changed so that it starts from restored data. Absent where nothing can be restored. */
  seedSpec?(join: object, secretName: string): object;
  /** How a host joins while the CAs' files hold two certificates. Absent where Quorate cannot change the CAs. */
  caBundle?: { joinSpec(join: object): object; refusal(join: object): string | undefined };
  /** A bootstrap config's spec as upstream sends it to a runtime extension, where that is not as it is stored. */
  shownToExtensions?(spec: object, join: object): unknown;
  /** A running Machine's bootstrap spec after an in-place update. Absent where Quorate makes none. */
  updatedSpec?(spec: object, join: object): object;
  /** Fields that the bootstrap provider reads from the control plane, so that no Machine can be made with earlier values. */
  fieldsReadLive?: string[];
  /** The keys of the spec that are copied whole into bootstrap configs, unknown keys included. */
  bootstrapFields: string[];
  /** What follows a Kubernetes version in a valid `spec.version`. */
  versionSuffix: string;
  /** Whether its templates may have fields that the Cluster or its ClusterClass overrides. */
  lenientTemplates?: boolean;
  /** For each older API version that manifests use, what reshapes a control plane to the current one, in place. */
  olderVersions: Record<string, (plane: object, context?: ConversionContext) => Conversion>;
  /** What upstream would object to in a manifest, beyond the faults that `resolveSpec` finds. */
  admission(plane: ControlPlane): Remark[];
  /** One spelling for a spec, whether a person wrote it or upstream's webhooks have filled it in. */
  meaning(plane: ControlPlane): unknown;
  /** Where those webhooks rewrite a value: gives a manifest, in place, the stored spelling of what it does not change. */
  respell?(plane: ControlPlane, stored: ControlPlane): void;
  /** Whether the first Machine has set the cluster up so that others can join. */
  isInitialized(workload: KubeObject[]): boolean;
  /** The Node that an etcd member is named after. */
  nodeOfMember(name: string): string;
  /** Where etcd serves its metrics, in the order to try. Absent where the client port does. */
  etcdMetricsPorts?: readonly { port: number; tls: boolean }[];
  /** Absent where Quorate removes every member itself. */
  memberRemoval?: MemberRemoval;
  /**
   * The token that a bootstrap config joins with, once one has been issued. Absent where all hosts share one that
   * cannot be revoked, so that nothing ends a join but its success or the loss of its host.
   */
  joinToken?(config: KubeObject): string | undefined;
  /** How long a join may go on under the timeouts that its config sets. */
  joinLimitMs?(config: KubeObject): number;
  /** Absent where the expiry of a Machine's certificates is not recorded. */
  apiServerPort?(config: KubeObject): number;
  /** The API server's port, where a host renews its certificates as it restarts and no record of their expiry would hold. */
  renewingPort?: number;
  /** The Machine condition on whether its Node is set up as the distribution should have left it. */
  nodeSetup: { condition: string; judge(node: Node, config: KubeObject | undefined): DesiredCondition };
  /** Housekeeping that only this distribution has. */
  housekeeping?(s: ControlPlaneState): Housekeeping[];
  /** What the bootstrap provider lacks to render a join, and what a person can do, as a sentence. */
  joinObstacle?(s: ControlPlaneState): string | undefined;
  /** Whether the stored status still gives a leaving Machine's address to new hosts. */
  isOffered?(s: ControlPlaneState, replica: Replica): boolean;
  /** The status in this kind's shape, where that differs from the common one. */
  status?(common: ControlPlaneStatus, s: ControlPlaneState, machines: MachineReport[]): ControlPlaneStatus;
}

/** How a distribution's own servers are asked to remove a member, through its Node. */
export interface MemberRemoval {
  ask(node: Node, now: number): Write;
  /** The Node has told its server to stop for good, whatever it still answers. */
  isStopping(node: Node): boolean;
  request(node: Node): { askedAt: number; answered: boolean } | undefined;
}

export interface ConversionContext {
  /** It is a template's spec. */
  template?: boolean;
  /** The object that it is applied to, of which upstream keeps what the older version cannot say. */
  stored?: ControlPlane;
}

export interface Conversion {
  remarks: Remark[];
  /** Fields, as the manifest spells them, whose faults follow from those remarks. */
  explained?: string[];
  /** What to do with a field of the older version in an object of the current one. */
  successor(field: string): string | undefined;
  /** A field of the current version, as the manifest spells it. */
  asWritten(field: string): string;
}

/** One control plane's spec, with its defaults, in words that all distributions share. */
export interface ResolvedSpec {
  version: string;
  replicas: number;
  maxSurge: number;
  externalEtcd: boolean;
  /** A new host registers at one server's own address, so that server has to outlast its join. */
  joinsThroughServers?: boolean;
  /** A Go template over `.random`, `.cluster.name` and the keys of `nameVariables`. */
  nameTemplate: string;
  nameVariables: Record<string, string>;
  rolloutAfter?: number;
  /** Machines are replaced this long before their certificates expire. */
  renewalWindowMs?: number;
  certificateLifeMs?: number;
  remediation: { maxRetry?: number; retryPeriodMs: number; minHealthyPeriodMs: number };
  secrets: { purpose: SecretPurpose; make: 'authority' | 'keyPair' | 'supplied' }[];
  keyAlgorithm?: KeyAlgorithm;
  authorityDays?: number;
  /** Why the spec cannot be acted on, as sentences. */
  invalid: string[];
  /** Fields that Quorate does not implement, by name. */
  unsupported: string[];
  /** The part of a Machine's stamp that comes from its bootstrap config. */
  bootstrapDigest: string;
  bootstrapSpec(role: 'init' | 'join'): object;
  /** Why Quorate's own bootstrap role would render no boot data from that. Absent where it never does. */
  standaloneRefusals?(role: 'init' | 'join'): string[];
  /** The fields of the control plane that a Machine's bootstrap config does not match. */
  bootstrapDifferences(config: KubeObject): FieldChange[];
  /** What a new Machine gets beside the template's annotations. */
  machineAnnotations?: Record<string, string>;
  /** The fields of the control plane that the Machine object itself does not match. */
  machineDifferences(machine: Machine): FieldChange[];
  /** Why the spec does not fit the running cluster, as sentences. */
  conflicts(workload: KubeObject[]): string[];
  /** What the workload cluster needs written before a Machine joins, or once all Machines are current. */
  workloadUpdates(workload: KubeObject[], trigger: UpdateTrigger): { tasks: WorkloadUpdate[]; advice: string[] };
  /** The fields of the cluster's stored configuration that a rollout to this spec would drop or overwrite. */
  overwrites?(workload: KubeObject[]): string[];
}

export interface UpdateTrigger {
  moment: 'beforeJoin' | 'settled';
  /** Of the spec that new Machines are made from. */
  stamp: string;
  /** Some Machine was made from another spec than that. */
  changing: boolean;
  /** The version of the oldest kubelet, where that is a minor version behind its Machine's. */
  oldKubelet?: string;
  /** The cluster CA's file holds more than one certificate. */
  caBundle?: boolean;
}

export interface WorkloadUpdate {
  name: HousekeepingName;
  summary: string;
  writes: Write[];
}

export interface Settings {
  grace: GracePeriods;
  /** Beside upstream's controller, Quorate acts only on what was handed over. */
  scope: 'handedOver' | 'all';
  /** Quorate renders the boot data too. Where this is not given, the control plane's annotation says. */
  standalone?: boolean;
}

/** A Machine with all that belongs to it. `node`, `pods` and `member` mean nothing while their source is unknown. */
export interface Replica {
  name: string;
  machine: Machine;
  createdAt: number;
  deleting: boolean;
  config?: KubeObject;
  host?: KubeObject;
  /** It has been released and its host destroyed, and only the object is left. */
  gone: boolean;
  node?: Node;
  /** The name of the Node that core has linked it to, unless that may be an earlier Machine's. */
  nodeRef?: string;
  /** The Node that an earlier Machine has left on its host. It says nothing about this one. */
  oldNode?: Node;
  /** Core does not know of its Node: that has no provider ID or another one, or an earlier Machine's Node was linked. */
  unlinked: boolean;
  /** Its Node is older than the Machine, which has been restored or has taken that Node over. */
  olderNode: boolean;
  /** It is on record that its member has voted. */
  joined: boolean;
  /** Its API server and its member are about to stop, and count as having done so. */
  stopping: boolean;
  /** The in-place update that it is in. */
  update?: Update;
  /** Static pods by component. */
  pods: Record<string, Pod | undefined>;
  member?: Member;
}

export interface Update {
  /**
   * `starting`: only some of its objects have been written, and core has not been told. `running`: core calls the
   * extension. `ending`: core has taken the marks off. `stranded`: another controller has left the start half done.
   */
  stage: 'starting' | 'running' | 'ending' | 'stranded';
  record?: InPlaceUpdate;
}

/** A snapshot, sorted for the planner. It holds no secret. */
export interface Observation extends Settings {
  now: number;
  distro: Distro;
  desired: ResolvedSpec;
  plane: ControlPlane;
  /** The latest time at which the control plane can have been paused, where the API server has a record of that. */
  pausedSince?: number;
  /** The Cluster that owns the control plane. */
  cluster?: Cluster;
  template?: KubeObject;
  /** The Machines that the control plane controls, oldest first. */
  replicas: Replica[];
  /** The Cluster's control plane Machines that it does not control. */
  unowned: Machine[];
  /** MachinePools, and of worker Machines the oldest version in each pool and any that a server has to wait for. */
  workers: KubeObject[];
  healthChecks: MachineHealthCheck[];
  /** Those that select the control plane. */
  policies: RolloutPolicy[];
  /** Why it is not known whether any does. */
  policiesUnread?: string;
  management: KubeObject[];
  secret(purpose: SecretPurpose): Secret | undefined;
  unread: { kind: string; error: string }[];
  workload: Reading<KubeObject[]>;
  /** The UID of its kube-system, as just read. The first cluster to answer counts only if a Machine's Node is in it. */
  clusterUid?: string;
  /** The UID of the kube-system that answered, where that is not this cluster's. */
  otherCluster?: string;
  /** Something answers as a Kubernetes API at the endpoint. */
  answers: boolean;
  /** Undefined with external etcd. */
  etcd?: Reading<EtcdReport>;
  /** Since when some member could not be asked. */
  etcdUnreadSince: number;
  /** Control plane Nodes that belong to no Machine. */
  unmatchedNodes: Node[];
  /** Members that belong to no Machine, each with the stray Node that it runs on. */
  unmatchedMembers: { member: Member; node?: Node }[];
}

/** An observation with the conclusions that several rules share. */
export interface ControlPlaneState extends Observation {
  stamp: string;
  upToDate: Map<Replica, UpToDateResult>;
  /** The Machines that are not being deleted. */
  active: Replica[];
  /** Of the active ones. */
  outdated: Replica[];
  /** Those whose host could not be read, and which may be outdated without our knowing. */
  unsure: Replica[];
  /** Of all Machines, since deleting one does not stop its join. */
  joining: Replica[];
  /** The first Machine has set the cluster up. This never reverts. */
  initialized: boolean;
  /** Any sign that the cluster has held data. It rules out another `init` and new CAs. */
  holdsData: boolean;
}

export interface UpToDateResult {
  /** The fields of the control plane that call for a new Machine. */
  outdated: string[];
  /** Of those, the ones that would make a different Machine, and not just a newer one. */
  changed: string[];
  /** Fields in which something has altered a Machine that was made from the present spec. */
  drift: string[];
  /** Which template it came from could not be read. */
  unsure: boolean;
}

export interface Housekeeping extends HousekeepingTask {
  /** Absent where its activity has to work them out itself. */
  effects?: Effect[];
  machines?: Replica[];
}

export interface MachineReport {
  replica: Replica;
  desiredConditions: DesiredCondition[];
  /** Condition types to take off the Machine. */
  dropped: string[];
}
