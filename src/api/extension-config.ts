import { z } from 'zod';
import { Condition, KubeObject, LabelSelector } from './meta.js';
import { clusterScoped } from './resource.js';

const Service = z.object({
  namespace: z.string(),
  name: z.string(),
  path: z.string().optional(),
  port: z.number().optional(),
});

const Handler = z.object({
  /** Its own name, a dot, and the ExtensionConfig's. */
  name: z.string().optional(),
  requestHook: z.object({ apiVersion: z.string().optional(), hook: z.string() }),
  timeoutSeconds: z.number().optional(),
  failurePolicy: z.string().optional(),
});
export type Handler = z.infer<typeof Handler>;

/** Registers a runtime extension with upstream's controllers. Its status lists the hooks that it answers. */
const ExtensionConfig = KubeObject.extend({
  spec: z
    .object({
      clientConfig: z
        .object({ url: z.string().optional(), service: Service.optional(), caBundle: z.string().optional() })
        .optional(),
      namespaceSelector: LabelSelector.optional(),
      settings: z.record(z.string(), z.string()).optional(),
    })
    .optional(),
  status: z.object({ handlers: z.array(Handler).optional(), conditions: z.array(Condition).optional() }).optional(),
});
export type ExtensionConfig = z.infer<typeof ExtensionConfig>;

export const ExtensionConfigs = clusterScoped('runtime.cluster.x-k8s.io/v1beta2', 'ExtensionConfig', ExtensionConfig);

export function canUpdateHandlers({ status }: ExtensionConfig): Handler[] {
  return status?.handlers?.filter(({ requestHook }) => requestHook.hook === 'CanUpdateMachine') ?? [];
}

/** Its hooks are not known: it is new, its discovery fails, or a restore has dropped its status. */
export function isUndiscovered({ status }: ExtensionConfig): boolean {
  const discovered = status?.conditions?.find(({ type }) => type === 'Discovered');
  return !status?.handlers?.length && discovered?.status !== 'True';
}
