import { z } from 'zod';
import { ReplicaCounts, VersionCount } from './cluster.js';
import { Machine } from './machine.js';
import { Condition, Count, KubeObject, LegacyStatus, TemplateMetadata, Time } from './meta.js';

export const MachineTemplate = z.object({
  metadata: TemplateMetadata.optional(),
  spec: Machine.shape.spec.pick({ infrastructureRef: true, readinessGates: true, deletion: true, taints: true }),
});
export type MachineTemplate = z.infer<typeof MachineTemplate>;

export const RolloutStrategy = z.object({
  type: z.enum(['RollingUpdate']).optional(),
  rollingUpdate: z.object({ maxSurge: z.union([z.int(), z.string()]).optional() }).optional(),
});

export const ControlPlaneStatus = z.object({
  observedGeneration: Count.optional(),
  initialization: z.object({ controlPlaneInitialized: z.boolean().optional() }).optional(),
  selector: z.string().optional(),
  ...ReplicaCounts.shape,
  version: z.string().optional(),
  versions: z.array(VersionCount).optional(),
  lastRemediation: z.object({ machine: z.string(), time: Time.optional(), retryCount: Count }).optional(),
  conditions: z.array(Condition).optional(),
  deprecated: LegacyStatus.optional(),
});
export type ControlPlaneStatus = z.infer<typeof ControlPlaneStatus>;

/** What the control plane contract gives every kind of control plane. */
export const ControlPlane = KubeObject.extend({
  spec: z.object({ version: z.string().min(1), replicas: z.int().optional(), machineTemplate: MachineTemplate }),
  status: ControlPlaneStatus.optional(),
});
export type ControlPlane = z.infer<typeof ControlPlane>;
