import { Clusters } from '../../../src/api/cluster.js';
import { MachineHealthChecks } from '../../../src/api/health-check.js';
import type { KubeObject, Metadata } from '../../../src/api/meta.js';
import { Label } from '../../../src/api/names.js';
import { ProviderObject } from '../../../src/api/provider.js';
import { namespaced, type Resource } from '../../../src/api/resource.js';
import type { AddRule } from './etcd.js';
import { configOf, type DistroName, FLAVOURS } from './flavour.js';

export const NAMESPACE = 'sites';
export const CLUSTER = 'edge';
export const OF_CLUSTER = { [Label.clusterName]: CLUSTER };

const INFRASTRUCTURE = 'infrastructure.cluster.x-k8s.io';
export const ModelMachines = namespaced(`${INFRASTRUCTURE}/v1beta2`, 'ModelMachine', ProviderObject);
export const ModelMachineTemplates = namespaced(`${INFRASTRUCTURE}/v1beta2`, 'ModelMachineTemplate', ProviderObject);

/**
 * What never works on a host. With `providerID` its Node gets none, and with `spelling` one that differs from its
 * Machine's. An init stops after the API server has come up: `earlyInit` without a Node, `init` with one, and
 * `lateInit` once kubeadm-config is written too.
 */
export type Defect =
  'network' | 'kubelet' | 'apiServer' | 'providerID' | 'spelling' | 'earlyInit' | 'init' | 'lateInit';

/** Hosts from this template run the first version's kubelet, whatever their Machine says. */
export const OLD_IMAGE = 'old-image';
export const FIRST_VERSION = 'v1.33.4';

export interface Setup {
  distro: DistroName;
  /** RKE2's registration method. */
  registration?: string;
  /** RKE2's servers leave their load balancers before they drain. */
  exclusion?: boolean;
  /** The Machines that run when the story begins. */
  machines: number;
  replicas: number;
  maxSurge: number;
  healthCheck: boolean;
  externalEtcd: boolean;
  domains: string[];
  addRule: AddRule;
  /** Whether a joining Node registers before its etcd member is added. */
  nodeFirst: boolean;
  longNodeNames: boolean;
  /** Whether the provider reports a Machine's address, by which a nameless member can be matched. */
  addresses: boolean;
  /** A mutating webhook alters every new bootstrap config. */
  webhook: boolean;
  endpoint: boolean;
  /** A host that is joining is destroyed at the worst moment: just after its member has been promoted. */
  spiteful: boolean;
  /** A cloud controller sets a Node's provider ID `late`. With `afterNode` the Machine's comes only then, too. */
  providerIds: 'atOnce' | 'late' | 'afterNode';
  /** How many hosts there are. Each keeps its name, address and provider ID from one Machine to the next. */
  hostLimit?: number;
  /** A reused host's Node takes the name of its new Machine, and keeps the provider ID. */
  renamesHosts?: boolean;
  /** Core often gives up on deleting a Node, as it does after ten seconds, and a Machine may outlast its host. */
  leavesNodes: boolean;
  /** The endpoint is an address that stays on one host for as long as that is on the network. */
  virtualIp: boolean;
  /** Whether etcd's metrics can be read. */
  metrics: boolean;
  /** How far Quorate's clock, and the workload cluster's, are ahead of the management cluster's. */
  skewMs: { quorate: number; workload: number };
}

export const PLAIN: Setup = {
  distro: 'kubeadm',
  machines: 3,
  replicas: 3,
  maxSurge: 1,
  healthCheck: false,
  externalEtcd: false,
  domains: [],
  addRule: 'everyVoter',
  nodeFirst: false,
  longNodeNames: false,
  addresses: true,
  webhook: false,
  endpoint: true,
  spiteful: false,
  providerIds: 'atOnce',
  leavesNodes: false,
  virtualIp: false,
  metrics: true,
  skewMs: { quorate: 0, workload: 0 },
};

export const ENDPOINT = { host: '192.0.2.10', port: 6443 };

export function objectOf<T extends KubeObject>(resource: Resource<T>, metadata: Metadata, rest: object = {}): T {
  const { apiVersion, kind } = resource;
  return {
    apiVersion,
    kind,
    metadata: { namespace: resource.namespaced ? NAMESPACE : undefined, ...metadata },
    ...rest,
  } as T;
}

export function templateNamed(name: string): KubeObject {
  return objectOf(ModelMachineTemplates, { name }, { spec: { template: { spec: { image: name } } } });
}

export function manifests(setup: Setup): KubeObject[] {
  const flavour = FLAVOURS[setup.distro];
  const controlPlaneRef = {
    apiGroup: 'controlplane.cluster.x-k8s.io',
    kind: flavour.planes.kind,
    name: flavour.planeName,
  };
  const annotations = setup.exclusion
    ? { 'rke2.controlplane.cluster.x-k8s.io/load-balancer-exclusion': 'true' }
    : undefined;
  const spec = {
    version: flavour.version(FIRST_VERSION),
    replicas: setup.replicas,
    machineTemplate: {
      spec: { infrastructureRef: { apiGroup: INFRASTRUCTURE, kind: ModelMachineTemplates.kind, name: 'a' } },
    },
    ...flavour.spec(setup),
  };
  return [
    objectOf(
      Clusters,
      { name: CLUSTER },
      { spec: { controlPlaneRef, controlPlaneEndpoint: setup.endpoint ? ENDPOINT : undefined } },
    ),
    templateNamed('a'),
    templateNamed('b'),
    templateNamed(OLD_IMAGE),
    objectOf(flavour.planes, { name: flavour.planeName, annotations }, { spec }),
    ...(setup.healthCheck ? [healthCheck()] : []),
  ];
}

export function healthCheck(): KubeObject {
  const selector = { matchLabels: { [Label.controlPlane]: '' } };
  return objectOf(MachineHealthChecks, { name: CLUSTER }, { spec: { clusterName: CLUSTER, selector } });
}

/** The change that makes a config of this name. One that is named after a defect has that defect. */
export function configNamed(name: string | undefined): object {
  return { files: name ? [{ path: name }] : null };
}

export function defectOf(spec): Defect | undefined {
  return (['network', 'kubelet', 'apiServer'] as const).find((defect) => spec?.files?.[0]?.path === defect);
}

/** What a Machine is made from, as the world sees it. It shares no code with the planner's comparison. */
export function revisionOf(
  plane,
  version = plane.spec.version,
  template = plane.spec.machineTemplate.spec.infrastructureRef.name,
  config = configOf(plane),
): string {
  // RKE2's bootstrap provider takes these two from the control plane, whatever the Machine says.
  const { serverConfig, manifestsConfigMapReference: manifests } = plane.spec;
  const file = config.files?.find(({ path }) => !path.includes('ca-bundle'));
  return `${version} ${template} ${file?.path} ${flagOf(config.clusterConfiguration)} ${serverConfig?.cni} ${manifests?.name} ${config.postRKE2Commands}`;
}

export function flagOf(clusterConfiguration): string | undefined {
  return clusterConfiguration?.apiServer?.extraArgs?.[0]?.name;
}
