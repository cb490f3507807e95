import { KubeadmConfigs } from '../../../src/api/kubeadm-config.js';
import { KubeadmControlPlanes } from '../../../src/api/kubeadm-control-plane.js';
import type { SecretPurpose } from '../../../src/api/names.js';
import { RKE2Configs } from '../../../src/api/rke2-config.js';
import { RKE2ControlPlanes } from '../../../src/api/rke2-control-plane.js';
import type { Setup } from './manifests.js';

/** It is in every spec. A host must get it as it is, and nothing else may. */
export const CANARY = 'echo canary-password';
export const SERVER_CONFIG = 'controlplane.cluster.x-k8s.io/rke2-server-configuration';

const PRE_TERMINATE = 'pre-terminate.delete.hook.machine.cluster.x-k8s.io';
const EXTERNAL = { endpoints: ['https://192.0.2.9:2379'], caFile: 'ca', certFile: 'crt', keyFile: 'key' };

/** How upstream spells each kind of control plane. It takes nothing from src/control-plane/distros. */
export const FLAVOURS = {
  kubeadm: {
    planes: KubeadmControlPlanes,
    configs: KubeadmConfigs,
    planeName: 'edge-cp',
    machinePrefix: 'm',
    hook: `${PRE_TERMINATE}/kcp-cleanup`,
    secrets: ({ externalEtcd }: Setup) => ['ca', 'proxy', 'sa', ...(externalEtcd ? [] : ['etcd'])] as SecretPurpose[],
    version: (version: string) => version,
    spec: ({ externalEtcd, maxSurge }: Setup) => ({
      machineNaming: { template: 'm{{ .random }}' },
      rollout: { strategy: { rollingUpdate: { maxSurge } } },
      kubeadmConfigSpec: {
        preKubeadmCommands: [CANARY],
        ...(externalEtcd && { clusterConfiguration: { etcd: { external: EXTERNAL } } }),
      },
    }),
    withStrategy: (strategy: object) => ({ rollout: { strategy } }),
    withConfig: (kubeadmConfigSpec: object) => ({ kubeadmConfigSpec }),
    /** What the mutating webhook adds. */
    alteration: { verbosity: 5 },
  },
  rke2: {
    planes: RKE2ControlPlanes,
    configs: RKE2Configs,
    planeName: 'server',
    machinePrefix: 'server-',
    hook: `${PRE_TERMINATE}/rke2-cleanup`,
    secrets: () => ['ca', 'cca', 'etcd', 'peer-etcd'] as SecretPurpose[],
    version: (version: string) => (version.includes('+') ? version : `${version}+rke2r1`),
    spec: ({ externalEtcd, maxSurge, registration }: Setup) => ({
      rolloutStrategy: { rollingUpdate: { maxSurge } },
      registrationMethod: registration,
      registrationAddress: registration === 'address' ? 'join.example' : undefined,
      preRKE2Commands: [CANARY],
      agentConfig: { nodeAnnotations: { rack: 'r1' } },
      serverConfig: {
        kubeAPIServer: { extraArgs: [CANARY] },
        ...(externalEtcd && { externalDatastoreSecret: { name: 'datastore' } }),
      },
    }),
    withStrategy: (rolloutStrategy: object) => ({ rolloutStrategy }),
    withConfig: (config: object) => config,
    alteration: { gzipUserData: true },
  },
};

export type DistroName = keyof typeof FLAVOURS;

/** The part of a control plane's spec that its bootstrap configs are copied from. */
export function configOf({ spec }) {
  return spec.kubeadmConfigSpec ?? spec;
}

export function maxSurgeOf({ spec }): number {
  return Number((spec.rollout?.strategy ?? spec.rolloutStrategy).rollingUpdate.maxSurge);
}
