import { Clusters } from '../../../src/api/cluster.js';
import { MachineHealthChecks } from '../../../src/api/health-check.js';
import type { KubeadmConfigSpec } from '../../../src/api/kubeadm-config.js';
import { type KubeadmControlPlane, KubeadmControlPlanes } from '../../../src/api/kubeadm-control-plane.js';
import type { KubeObject, Metadata } from '../../../src/api/meta.js';
import { Label } from '../../../src/api/names.js';
import { ProviderObject } from '../../../src/api/provider.js';
import { namespaced, type Resource } from '../../../src/api/resource.js';
import type { AddRule } from './etcd.js';

export const NAMESPACE = 'sites';
export const CLUSTER = 'edge';
export const PLANE = 'edge-cp';
export const OF_CLUSTER = { [Label.clusterName]: CLUSTER };
/** It is in every spec. A host must get it as it is, and nothing else may. */
export const CANARY = 'echo canary-password';

const INFRASTRUCTURE = 'infrastructure.cluster.x-k8s.io';
export const ModelMachines = namespaced(`${INFRASTRUCTURE}/v1beta2`, 'ModelMachine', ProviderObject);
export const ModelMachineTemplates = namespaced(`${INFRASTRUCTURE}/v1beta2`, 'ModelMachineTemplate', ProviderObject);

/** What never works on a host. */
export type Defect = 'network' | 'kubelet' | 'apiServer';

export interface Setup {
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
}

export const PLAIN: Setup = {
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
  const external = { endpoints: ['https://192.0.2.9:2379'], caFile: 'ca', certFile: 'crt', keyFile: 'key' };
  const controlPlaneRef = { apiGroup: 'controlplane.cluster.x-k8s.io', kind: KubeadmControlPlanes.kind, name: PLANE };
  const spec: KubeadmControlPlane['spec'] = {
    version: 'v1.33.4',
    replicas: setup.replicas,
    machineNaming: { template: 'm{{ .random }}' },
    machineTemplate: {
      spec: { infrastructureRef: { apiGroup: INFRASTRUCTURE, kind: ModelMachineTemplates.kind, name: 'a' } },
    },
    rollout: { strategy: { rollingUpdate: { maxSurge: setup.maxSurge } } },
    kubeadmConfigSpec: {
      preKubeadmCommands: [CANARY],
      ...(setup.externalEtcd && { clusterConfiguration: { etcd: { external } } }),
    },
  };
  return [
    objectOf(
      Clusters,
      { name: CLUSTER },
      { spec: { controlPlaneRef, controlPlaneEndpoint: setup.endpoint ? ENDPOINT : undefined } },
    ),
    templateNamed('a'),
    templateNamed('b'),
    objectOf(KubeadmControlPlanes, { name: PLANE }, { spec }),
    ...(setup.healthCheck ? [healthCheck()] : []),
  ];
}

export function healthCheck(): KubeObject {
  const selector = { matchLabels: { [Label.controlPlane]: '' } };
  return objectOf(MachineHealthChecks, { name: CLUSTER }, { spec: { clusterName: CLUSTER, selector } });
}

/** The spec change that gives new hosts a config of this name. One that is named after a defect has that defect. */
export function configNamed(name: string | undefined): object {
  return { kubeadmConfigSpec: { files: name ? [{ path: name }] : null } };
}

export function defectOf(spec: KubeadmConfigSpec | undefined): Defect | undefined {
  return (['network', 'kubelet', 'apiServer'] as const).find((defect) => spec?.files?.[0]?.path === defect);
}

/** What a Machine is made from, as the world sees it. It shares no code with the planner's comparison. */
export function revisionOf({ spec }: KubeadmControlPlane): string {
  const config = spec.kubeadmConfigSpec?.files?.[0]?.path;
  return `${spec.version} ${spec.machineTemplate.spec.infrastructureRef.name} ${config ?? '-'}`;
}
