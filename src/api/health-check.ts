import { z } from 'zod';
import { CLUSTER_API } from './cluster.js';
import { KubeObject, LabelSelector } from './meta.js';
import { namespaced } from './resource.js';

export const MachineHealthCheck = KubeObject.extend({
  spec: z.object({ clusterName: z.string().min(1), selector: LabelSelector }),
});
export type MachineHealthCheck = z.infer<typeof MachineHealthCheck>;
export const MachineHealthChecks = namespaced(CLUSTER_API, 'MachineHealthCheck', MachineHealthCheck);
