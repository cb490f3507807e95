import { z } from 'zod';
import { Address } from './core.js';
import { KubeObject, type Metadata } from './meta.js';
import { namespaced } from './resource.js';

// The kinds of machine-controller and operating-system-manager (OSM), as far as the join guard reads them.

const MACHINE_CONTROLLER = 'cluster.k8s.io/v1alpha1';
const OSM = 'operatingsystemmanager.k8c.io/v1alpha1';

/** Holds tokens, and under KubeOne also OSM, its configs and its stock profiles. */
export const SYSTEM_NAMESPACE = 'kube-system';
/** Holds the Secrets that a booting node downloads. */
export const BOOT_NAMESPACE = 'cloud-init-settings';

export const KubeOneLabel = {
  tokenOf: 'machinedeployment.k8s.io/name',
  nodeOwner: 'machine-controller/owned-by',
} as const;

export const KubeOneAnnotation = {
  profile: 'k8c.io/operating-system-profile',
  profileNamespace: 'k8c.io/operating-system-profile-namespace',
  revision: 'machinedeployment.clusters.k8s.io/revision',
  renderedRevision: 'k8c.io/machine-deployment-revision',
  renderedVersion: 'k8c.io/osp-version',
} as const;

export const TOKEN_GROUP = 'system:bootstrappers:machine-controller:default-node-token';

const MachineSpec = z.looseObject({
  metadata: z.looseObject({ name: z.string().optional() }).optional(),
  providerID: z.string().optional(),
  providerSpec: z
    .looseObject({
      value: z.looseObject({ cloudProvider: z.string().optional(), operatingSystem: z.string().optional() }).optional(),
    })
    .optional(),
});

export const KubeOneDeployment = KubeObject.extend({
  spec: z
    .looseObject({
      paused: z.boolean().optional(),
      template: z.looseObject({ spec: MachineSpec.optional() }).optional(),
    })
    .optional(),
});
export type KubeOneDeployment = z.infer<typeof KubeOneDeployment>;
export const KubeOneDeployments = namespaced(MACHINE_CONTROLLER, 'MachineDeployment', KubeOneDeployment);

export const KubeOneSets = namespaced(MACHINE_CONTROLLER, 'MachineSet', KubeObject);

export const KubeOneMachine = KubeObject.extend({
  spec: MachineSpec.optional(),
  status: z
    .looseObject({
      nodeRef: z.looseObject({ name: z.string().optional() }).optional(),
      addresses: z.array(Address).optional(),
      /** Copied from the Node. Unlike `nodeRef`, it stays when the Node is deleted. */
      versions: z.looseObject({ kubelet: z.string().optional() }).optional(),
    })
    .optional(),
});
export type KubeOneMachine = z.infer<typeof KubeOneMachine>;
export const KubeOneMachines = namespaced(MACHINE_CONTROLLER, 'Machine', KubeOneMachine);

const StageFile = z.looseObject({
  path: z.string(),
  content: z.looseObject({ inline: z.looseObject({ data: z.string() }).optional() }),
});

const Stage = z.looseObject({ files: z.array(StageFile).optional() });
export type Stage = z.infer<typeof Stage>;

export const OsProfile = KubeObject.extend({
  spec: z.looseObject({
    version: z.string(),
    osName: z.string(),
    supportedCloudProviders: z.array(z.looseObject({ name: z.string() })).optional(),
    provisioningConfig: Stage,
  }),
});
export type OsProfile = z.infer<typeof OsProfile>;
export const OsProfiles = namespaced(OSM, 'OperatingSystemProfile', OsProfile);

export const OsConfig = KubeObject.extend({ spec: z.looseObject({ provisioningConfig: Stage }) });
export type OsConfig = z.infer<typeof OsConfig>;
export const OsConfigs = namespaced(OSM, 'OperatingSystemConfig', OsConfig);

type OsmNames = Record<'tokenLabel' | 'kubeconfig' | 'config' | 'userData' | 'provisioning', string>;

/** What OSM calls the things that it makes for a MachineDeployment. */
export function osmNames({ namespace = '', name }: Metadata): OsmNames {
  const joined = `${namespace}-${name}`;
  const tokenLabel = joined.length < 63 ? joined : name;
  return {
    tokenLabel,
    kubeconfig: `${tokenLabel}-kubelet-bootstrap-config`,
    config: `${name}-${namespace}-config`,
    userData: `${name}-${namespace}-bootstrap-config`,
    provisioning: `${name}-${namespace}-provisioning-config`,
  };
}
