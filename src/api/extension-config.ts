import { z } from 'zod';
import { KubeObject, LabelSelector } from './meta.js';
import { clusterScoped } from './resource.js';

/** Registers a runtime extension with upstream's controllers. Its status lists the hooks that it answers. */
const ExtensionConfig = KubeObject.extend({
  spec: z.object({ namespaceSelector: LabelSelector.optional() }).optional(),
  status: z
    .object({ handlers: z.array(z.object({ requestHook: z.object({ hook: z.string() }) })).optional() })
    .optional(),
});

export const ExtensionConfigs = clusterScoped('runtime.cluster.x-k8s.io/v1beta2', 'ExtensionConfig', ExtensionConfig);
