import type { ControlPlane, ControlPlaneStatus } from '../api/control-plane.js';
import type { Node } from '../api/core.js';
import type { ChoreName } from '../api/decision.js';
import type { KeyAlgorithm } from '../api/kubeadm-config.js';
import type { Machine } from '../api/machine.js';
import type { KubeObject } from '../api/meta.js';
import type { SecretPurpose } from '../api/names.js';
import type { Resource } from '../api/resource.js';
import type { Replica } from '../observe/observation.js';
import type { Verdict } from '../plan/conditions.js';
import type { Chore } from '../plan/housekeeping.js';
import type { MachineReport } from '../plan/machine-status.js';
import type { Situation } from '../plan/situation.js';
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
  componentHealth(replica: Replica, pods: [component: string, Verdict][]): Verdict[];
  /** What housekeeping reads in the workload cluster, beside Nodes and static pods. */
  workloadObjects: { resource: Resource; key: { namespace?: string; name: string } }[];
  /** Replaces what may be secret in one of this distribution's objects by digests. */
  redact(object: KubeObject): KubeObject;
  blueprint(plane: ControlPlane): Blueprint;
  /** The control plane with the version and the bootstrap spec that this Machine was made from. */
  asMadeFor(plane: ControlPlane, machine: Machine, config: KubeObject): ControlPlane;
  /** Absent where the first Machine's bootstrap config is like the others'. */
  isInitConfig?(config: KubeObject): boolean;
  /** A bootstrap config's spec as upstream sends it to a runtime extension, where that is not as it is stored. */
  shownToExtensions?(spec: object): unknown;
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
  /** What upstream would object to in a manifest, beyond the blueprint's own faults. */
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
  nodeSetup: { condition: string; judge(node: Node, config: KubeObject | undefined): Verdict };
  /** Housekeeping that only this distribution has. */
  chores?(s: Situation): Chore[];
  /** What the bootstrap provider lacks to render a join, and what a person can do, as a sentence. */
  joinObstacle?(s: Situation): string | undefined;
  /** Whether the stored status still gives a leaving Machine's address to new hosts. */
  isOffered?(s: Situation, replica: Replica): boolean;
  /** The status in this kind's shape, where that differs from the common one. */
  status?(common: ControlPlaneStatus, s: Situation, machines: MachineReport[]): ControlPlaneStatus;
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
export interface Blueprint {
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
  bootstrapDifferences(config: KubeObject): string[];
  /** What a new Machine gets beside the template's annotations. */
  machineAnnotations?: Record<string, string>;
  /** The fields of the control plane that the Machine object itself does not match. */
  machineDifferences(machine: Machine): string[];
  /** Why the spec does not fit the running cluster, as sentences. */
  conflicts(workload: KubeObject[]): string[];
  /** What the workload cluster needs written before a Machine joins, or once all Machines are current. */
  upkeep(workload: KubeObject[], occasion: Occasion): { tasks: Upkeep[]; advice: string[] };
  /** The fields of the cluster's stored configuration that a rollout to this spec would drop or overwrite. */
  overwrites?(workload: KubeObject[]): string[];
}

export interface Occasion {
  moment: 'beforeJoin' | 'settled';
  /** Of the spec that new Machines are made from. */
  stamp: string;
  /** Some Machine was made from another spec than that. */
  changing: boolean;
  /** The version of the oldest kubelet, where that is a minor version behind its Machine's. */
  oldKubelet?: string;
}

export interface Upkeep {
  name: ChoreName;
  summary: string;
  writes: Write[];
}

/** A patch or a delete is conditional on the object being as it was observed. */
export type Write =
  | { verb: 'create' | 'delete'; object: KubeObject }
  | { verb: 'patch'; object: KubeObject; patch: { metadata?: object; [key: string]: unknown }; strategic?: boolean };
