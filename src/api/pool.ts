import { z } from 'zod';
import { CLUSTER_API, ReplicaCounts, VersionCount } from './cluster.js';
import { Machine } from './machine.js';
import { Condition, Count, KubeObject, LabelSelector, TemplateMetadata, Time } from './meta.js';
import { namespaced } from './resource.js';

/** A number of Machines, or a percentage of the desired number. */
const Share = z.union([z.int(), z.string()]);

const PoolTemplate = z.object({ metadata: TemplateMetadata.optional(), spec: Machine.shape.spec });
export type PoolTemplate = z.infer<typeof PoolTemplate>;

const SetSpec = z.object({
  clusterName: z.string().min(1),
  replicas: Count.optional(),
  selector: LabelSelector,
  template: PoolTemplate,
  machineNaming: z.object({ template: z.string().optional() }).optional(),
  deletion: z.object({ order: z.enum(['Random', 'Newest', 'Oldest']).optional() }).optional(),
});

const SetStatus = z.object({
  observedGeneration: Count.optional(),
  selector: z.string().optional(),
  ...ReplicaCounts.shape,
  versions: z.array(VersionCount).optional(),
  conditions: z.array(Condition).optional(),
});

export const MachineSet = KubeObject.extend({ spec: SetSpec, status: SetStatus.optional() });
export type MachineSet = z.infer<typeof MachineSet>;
export const MachineSets = namespaced(CLUSTER_API, 'MachineSet', MachineSet);

export const MachineDeployment = KubeObject.extend({
  spec: SetSpec.extend({
    paused: z.boolean().optional(),
    rollout: z
      .object({
        after: Time.optional(),
        strategy: z
          .object({
            type: z.enum(['RollingUpdate', 'OnDelete']),
            rollingUpdate: z.object({ maxSurge: Share.optional(), maxUnavailable: Share.optional() }).optional(),
          })
          .optional(),
      })
      .optional(),
    remediation: z.object({ maxInFlight: Share.optional() }).optional(),
  }),
  status: SetStatus.extend({ phase: z.string().optional() }).optional(),
});
export type MachineDeployment = z.infer<typeof MachineDeployment>;
export const MachineDeployments = namespaced(CLUSTER_API, 'MachineDeployment', MachineDeployment);
