import { z } from 'zod';
import { Condition, Count, KubeObject, Strings, Time } from './meta.js';
import { clusterScoped, namespaced } from './resource.js';

// Kubernetes' own kinds, as far as Quorate reads them.

const RBAC_API = 'rbac.authorization.k8s.io/v1';
const EXTENSIONS_API = 'apiextensions.k8s.io/v1';

export const Address = z.object({ type: z.string(), address: z.string() });
export type Address = z.infer<typeof Address>;

export const Taint = z.looseObject({ key: z.string(), value: z.string().optional(), effect: z.string() });
export type Taint = z.infer<typeof Taint>;

export const Secret = KubeObject.extend({ type: z.string().optional(), data: Strings.optional() });
export type Secret = z.infer<typeof Secret>;
export const Secrets = namespaced('v1', 'Secret', Secret);

export const ConfigMap = KubeObject.extend({ data: Strings.optional() });
export type ConfigMap = z.infer<typeof ConfigMap>;
export const ConfigMaps = namespaced('v1', 'ConfigMap', ConfigMap);

export const Namespaces = clusterScoped('v1', 'Namespace', KubeObject);

export const Node = KubeObject.extend({
  spec: z
    .object({ providerID: z.string(), unschedulable: z.boolean(), taints: z.array(Taint) })
    .partial()
    .optional(),
  status: z
    .object({
      conditions: z.array(Condition).optional(),
      addresses: z.array(Address).optional(),
      nodeInfo: z.looseObject({ kubeletVersion: z.string().optional() }).optional(),
      volumesAttached: z.array(z.object({ name: z.string() })).optional(),
    })
    .optional(),
});
export type Node = z.infer<typeof Node>;
export const Nodes = clusterScoped('v1', 'Node', Node);

const Volume = z.object({
  name: z.string().optional(),
  persistentVolumeClaim: z.object({ claimName: z.string() }).optional(),
  projected: z
    .object({
      sources: z
        .array(z.object({ serviceAccountToken: z.object({ expirationSeconds: Count.optional() }).optional() }))
        .optional(),
    })
    .optional(),
  configMap: z
    .object({ name: z.string().optional(), items: z.array(z.looseObject({ key: z.string() })).optional() })
    .optional(),
});

const PodSpec = z.object({
  nodeName: z.string().optional(),
  containers: z.array(z.object({ name: z.string(), image: z.string().optional() })).optional(),
  volumes: z.array(Volume).optional(),
});

const ContainerStatus = z.object({
  state: z.object({ running: z.object({ startedAt: Time.nullish() }).optional() }).optional(),
});

export const Pod = KubeObject.extend({
  spec: PodSpec.optional(),
  status: z
    .object({ phase: z.string(), conditions: z.array(Condition), containerStatuses: z.array(ContainerStatus) })
    .partial()
    .optional(),
});
export type Pod = z.infer<typeof Pod>;
export const Pods = namespaced('v1', 'Pod', Pod);

/** A Deployment or a DaemonSet. */
export const PodController = KubeObject.extend({ spec: z.object({ template: z.object({ spec: PodSpec }) }) });
export type PodController = z.infer<typeof PodController>;
export const DaemonSets = namespaced('apps/v1', 'DaemonSet', PodController);
export const Deployments = namespaced('apps/v1', 'Deployment', PodController);

export const ClusterRoleBinding = KubeObject.extend({
  roleRef: z.object({ apiGroup: z.string(), kind: z.string(), name: z.string() }).optional(),
  subjects: z.array(z.object({ apiGroup: z.string().optional(), kind: z.string(), name: z.string() })).optional(),
});
export type ClusterRoleBinding = z.infer<typeof ClusterRoleBinding>;
export const ClusterRoleBindings = clusterScoped(RBAC_API, 'ClusterRoleBinding', ClusterRoleBinding);

export const CustomResourceDefinitions = clusterScoped(EXTENSIONS_API, 'CustomResourceDefinition', KubeObject);

export const Event = KubeObject.extend({
  involvedObject: z.object({
    apiVersion: z.string(),
    kind: z.string(),
    namespace: z.string(),
    name: z.string(),
    uid: z.string(),
  }),
  type: z.enum(['Normal', 'Warning']),
  reason: z.string(),
  message: z.string(),
  source: z.object({ component: z.string() }),
  firstTimestamp: Time,
  lastTimestamp: Time,
  count: Count,
});
export type Event = z.infer<typeof Event>;
export const Events = namespaced('v1', 'Event', Event);

export const Lease = KubeObject.extend({
  spec: z
    .object({ holderIdentity: z.string(), leaseDurationSeconds: Count, renewTime: z.string() })
    .partial()
    .optional(),
});
export type Lease = z.infer<typeof Lease>;
export const Leases = namespaced('coordination.k8s.io/v1', 'Lease', Lease);
