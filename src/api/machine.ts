import { z } from 'zod';
import { CLUSTER_API } from './cluster.js';
import { Address } from './core.js';
import { Condition, ConditionGate, ContractReference, Count, KubeObject, LegacyStatus, Time } from './meta.js';
import { namespaced } from './resource.js';

export const MachineDeletion = z.object({
  nodeDrainTimeoutSeconds: Count.optional(),
  nodeVolumeDetachTimeoutSeconds: Count.optional(),
  nodeDeletionTimeoutSeconds: Count.optional(),
});

export const MachineTaint = z.object({
  key: z.string(),
  value: z.string().optional(),
  effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']),
  propagation: z.enum(['Always', 'OnInitialization']),
});

export const Machine = KubeObject.extend({
  spec: z.object({
    clusterName: z.string().min(1),
    version: z.string().optional(),
    providerID: z.string().optional(),
    failureDomain: z.string().optional(),
    bootstrap: z.object({ configRef: ContractReference.optional(), dataSecretName: z.string().optional() }),
    infrastructureRef: ContractReference,
    minReadySeconds: Count.optional(),
    readinessGates: z.array(ConditionGate).optional(),
    deletion: MachineDeletion.optional(),
    taints: z.array(MachineTaint).optional(),
  }),
  status: z
    .object({
      phase: z.string().optional(),
      observedGeneration: Count.optional(),
      initialization: z
        .object({ bootstrapDataSecretCreated: z.boolean(), infrastructureProvisioned: z.boolean() })
        .partial()
        .optional(),
      nodeRef: z.object({ name: z.string() }).optional(),
      nodeInfo: z.looseObject({ kubeletVersion: z.string().optional() }).optional(),
      addresses: z.array(Address).optional(),
      failureDomain: z.string().optional(),
      certificatesExpiryDate: Time.optional(),
      deletion: z
        .object({
          waitForPreDrainHookStartTime: Time.optional(),
          nodeDrainStartTime: Time.optional(),
          waitForNodeVolumeDetachStartTime: Time.optional(),
          waitForPreTerminateHookStartTime: Time.optional(),
        })
        .optional(),
      conditions: z.array(Condition).optional(),
      deprecated: LegacyStatus.optional(),
    })
    .optional(),
});
export type Machine = z.infer<typeof Machine>;
export const Machines = namespaced(CLUSTER_API, 'Machine', Machine);

/** Quorate only asks whether any are left, and which version they run. */
export const MachinePool = KubeObject.extend({
  spec: z
    .object({ template: z.object({ spec: z.object({ version: z.string().optional() }).optional() }).optional() })
    .optional(),
});
export type MachinePool = z.infer<typeof MachinePool>;
export const MachinePools = namespaced(CLUSTER_API, 'MachinePool', MachinePool);
