import { z } from 'zod';
import { KubeObject, Strings } from './meta.js';
import { namespaced } from './resource.js';

// Every object in the spec keeps unknown keys, because bootstrap subtrees are copied and compared whole.

const Texts = z.array(z.string());

export const RKE2ConfigSpec = z.looseObject({
  files: z
    .array(z.looseObject({ path: z.string(), encoding: z.string().optional(), content: z.string().optional() }))
    .optional(),
  preRKE2Commands: Texts.optional(),
  postRKE2Commands: Texts.optional(),
  agentConfig: z
    .looseObject({ format: z.enum(['cloud-config', 'ignition']).optional(), nodeAnnotations: Strings.optional() })
    .optional(),
  privateRegistriesConfig: z.looseObject({ configs: z.record(z.string(), z.looseObject({})).optional() }).optional(),
  gzipUserData: z.boolean().optional(),
});
export type RKE2ConfigSpec = z.infer<typeof RKE2ConfigSpec>;

export const RKE2Config = KubeObject.extend({ spec: RKE2ConfigSpec.optional() });
export type RKE2Config = z.infer<typeof RKE2Config>;
export const RKE2Configs = namespaced('bootstrap.cluster.x-k8s.io/v1beta2', 'RKE2Config', RKE2Config);
