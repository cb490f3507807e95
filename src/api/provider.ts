import { z } from 'zod';
import { Endpoint, FailureDomain } from './cluster.js';
import { Address } from './core.js';
import { Condition, KubeObject, TemplateMetadata } from './meta.js';

/** The fields that the provider contracts give to infrastructure and bootstrap objects and their templates. */
export const ProviderObject = KubeObject.extend({
  spec: z
    .looseObject({
      providerID: z.string().optional(),
      controlPlaneEndpoint: Endpoint.optional(),
      template: z.looseObject({ metadata: TemplateMetadata.optional(), spec: z.looseObject({}).optional() }).optional(),
    })
    .optional(),
  status: z
    .looseObject({
      initialization: z
        .looseObject({ provisioned: z.boolean().optional(), dataSecretCreated: z.boolean().optional() })
        .optional(),
      /** Stands for either flag of `initialization` under the v1beta1 contract. */
      ready: z.boolean().optional(),
      dataSecretName: z.string().optional(),
      addresses: z.array(Address).optional(),
      failureDomain: z.string().optional(),
      /** A list under the v1beta2 contract, and a map by name under v1beta1. */
      failureDomains: z
        .union([z.array(FailureDomain), z.record(z.string(), FailureDomain.omit({ name: true }))])
        .optional(),
      conditions: z.array(Condition).optional(),
    })
    .optional(),
});
export type ProviderObject = z.infer<typeof ProviderObject>;
