import { z } from 'zod';
import { CONTROL_PLANE_API } from './cluster.js';
import { ControlPlane, ControlPlaneStatus, MachineTemplate, RolloutStrategy } from './control-plane.js';
import { Count, Time } from './meta.js';
import { namespaced } from './resource.js';
import { RKE2ConfigSpec } from './rke2-config.js';

const Reference = z.looseObject({ name: z.string().optional(), namespace: z.string().optional() });

export const ServerConfig = z.looseObject({
  cni: z.string().optional(),
  cniMultusEnable: z.boolean().optional(),
  disableComponents: z.looseObject({ kubernetesComponents: z.array(z.string()).optional() }).optional(),
  externalDatastoreSecret: Reference.optional(),
});
export type ServerConfig = z.infer<typeof ServerConfig>;

export const RKE2ControlPlane = ControlPlane.extend({
  spec: ControlPlane.shape.spec.extend({
    ...RKE2ConfigSpec.shape,
    machineTemplate: MachineTemplate.extend({
      spec: MachineTemplate.shape.spec.pick({ infrastructureRef: true, deletion: true }),
    }),
    serverConfig: ServerConfig.optional(),
    manifestsConfigMapReference: Reference.optional(),
    registrationMethod: z
      .enum(['control-plane-endpoint', 'address', 'internal-first', 'internal-only-ips', 'external-only-ips', ''])
      .optional(),
    registrationAddress: z.string().optional(),
    rolloutStrategy: RolloutStrategy.optional(),
    remediationStrategy: z
      .object({ maxRetry: Count, retryPeriod: z.string(), minHealthyPeriod: z.string() })
      .partial()
      .optional(),
  }),
  status: ControlPlaneStatus.omit({ selector: true, versions: true, deprecated: true })
    .extend({
      availableServerIPs: z.array(z.string()).optional(),
      lastRemediation: z.object({ machine: z.string(), timestamp: Time, retryCount: Count }).optional(),
    })
    .optional(),
});
export type RKE2ControlPlane = z.infer<typeof RKE2ControlPlane>;
export const RKE2ControlPlanes = namespaced(CONTROL_PLANE_API, 'RKE2ControlPlane', RKE2ControlPlane);
