import { z } from 'zod';
import { Condition, ConditionGate, ContractReference, Count, KubeObject, LegacyStatus, Strings } from './meta.js';
import { namespaced } from './resource.js';

export const CLUSTER_API = 'cluster.x-k8s.io/v1beta2';
export const CONTROL_PLANE_API = 'controlplane.cluster.x-k8s.io/v1beta2';

export const Endpoint = z.object({ host: z.string().optional(), port: z.int().optional() });
export type Endpoint = z.infer<typeof Endpoint>;

export const FailureDomain = z.object({
  name: z.string(),
  controlPlane: z.boolean().optional(),
  attributes: Strings.optional(),
});
export type FailureDomain = z.infer<typeof FailureDomain>;

export const VersionCount = z.object({ version: z.string(), replicas: Count.optional() });

export const ReplicaCounts = z
  .object({ replicas: Count, readyReplicas: Count, availableReplicas: Count, upToDateReplicas: Count })
  .partial();

const Ranges = z.object({ cidrBlocks: z.array(z.string()) });

const Replicas = z.object({
  desiredReplicas: Count.optional(),
  ...ReplicaCounts.shape,
  versions: z.array(VersionCount).optional(),
});

export const Cluster = KubeObject.extend({
  spec: z.object({
    paused: z.boolean().optional(),
    clusterNetwork: z
      .object({ apiServerPort: z.int(), pods: Ranges, services: Ranges, serviceDomain: z.string() })
      .partial()
      .optional(),
    controlPlaneEndpoint: Endpoint.optional(),
    controlPlaneRef: ContractReference.optional(),
    infrastructureRef: ContractReference.optional(),
    availabilityGates: z.array(ConditionGate).optional(),
  }),
  status: z
    .object({
      phase: z.string().optional(),
      observedGeneration: Count.optional(),
      initialization: z
        .object({ infrastructureProvisioned: z.boolean().optional(), controlPlaneInitialized: z.boolean().optional() })
        .optional(),
      failureDomains: z.array(FailureDomain).optional(),
      controlPlane: Replicas.optional(),
      workers: Replicas.optional(),
      conditions: z.array(Condition).optional(),
      deprecated: LegacyStatus.optional(),
    })
    .optional(),
});
export type Cluster = z.infer<typeof Cluster>;
export const Clusters = namespaced(CLUSTER_API, 'Cluster', Cluster);

/** Apart from `Cluster`, since standalone serves no ClusterClass and its CRD has to refuse the field. */
const Topology = z.object({ version: z.string() });

export function topologyOf({ spec }: Cluster): z.infer<typeof Topology> | undefined {
  return 'topology' in spec && spec.topology ? Topology.safeParse(spec.topology).data : undefined;
}

/** `host:port`, once both are set. */
export function endpointOf(cluster: Cluster): string | undefined {
  const { host, port } = cluster.spec.controlPlaneEndpoint ?? {};
  if (!host || !port) return undefined;
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}
