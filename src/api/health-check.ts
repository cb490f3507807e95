import { z } from 'zod';
import { CLUSTER_API } from './cluster.js';
import { Condition, ConditionStatus, Count, KubeObject, LabelSelector } from './meta.js';
import { namespaced } from './resource.js';

const UnhealthyConditions = z.array(
  z.object({ type: z.string().min(1), status: ConditionStatus, timeoutSeconds: Count }),
);

export const MachineHealthCheck = KubeObject.extend({
  spec: z.object({
    clusterName: z.string().min(1),
    selector: LabelSelector,
    checks: z
      .object({
        nodeStartupTimeoutSeconds: Count.optional(),
        unhealthyNodeConditions: UnhealthyConditions.optional(),
        unhealthyMachineConditions: UnhealthyConditions.optional(),
      })
      .optional(),
    remediation: z
      .object({
        triggerIf: z
          .object({ unhealthyLessThanOrEqualTo: z.union([z.int(), z.string()]), unhealthyInRange: z.string() })
          .partial()
          .optional(),
        templateRef: z.object({ apiVersion: z.string(), kind: z.string(), name: z.string() }).optional(),
      })
      .optional(),
  }),
  status: z
    .object({
      observedGeneration: Count.optional(),
      expectedMachines: Count.optional(),
      currentHealthy: Count.optional(),
      remediationsAllowed: Count.optional(),
      targets: z.array(z.string()).optional(),
      conditions: z.array(Condition).optional(),
    })
    .optional(),
});
export type MachineHealthCheck = z.infer<typeof MachineHealthCheck>;
export const MachineHealthChecks = namespaced(CLUSTER_API, 'MachineHealthCheck', MachineHealthCheck);
