import { z } from 'zod';
import { CLUSTER_API } from './cluster.js';
import { KubeObject, LabelSelector } from './meta.js';
import { namespaced } from './resource.js';

const Selector = LabelSelector.optional();

export const MachineDrainRule = KubeObject.extend({
  spec: z.object({
    drain: z.object({ behavior: z.enum(['Drain', 'Skip', 'WaitCompleted']), order: z.int().optional() }),
    machines: z.array(z.object({ selector: Selector, clusterSelector: Selector })).optional(),
    pods: z.array(z.object({ selector: Selector, namespaceSelector: Selector })).optional(),
  }),
});
export type MachineDrainRule = z.infer<typeof MachineDrainRule>;
export const MachineDrainRules = namespaced(CLUSTER_API, 'MachineDrainRule', MachineDrainRule);
