import { z } from 'zod';

// Schemas here validate and never transform: a value that passes is used as it came, unknown keys included.
// `z.object` becomes a closed object in a CRD, and `z.looseObject` one that keeps unknown keys.

export const Time = z.iso.datetime({ offset: true });
export const Strings = z.record(z.string(), z.string());
export const Count = z.int().min(0);

export const OwnerReference = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  name: z.string(),
  uid: z.string(),
  controller: z.boolean().optional(),
  blockOwnerDeletion: z.boolean().optional(),
});
export type OwnerReference = z.infer<typeof OwnerReference>;

export const Metadata = z.object({
  name: z.string().min(1),
  namespace: z.string().optional(),
  uid: z.string().optional(),
  resourceVersion: z.string().optional(),
  generation: Count.optional(),
  creationTimestamp: Time.optional(),
  deletionTimestamp: Time.optional(),
  labels: Strings.optional(),
  annotations: Strings.optional(),
  ownerReferences: z.array(OwnerReference).optional(),
  finalizers: z.array(z.string()).optional(),
});
export type Metadata = z.infer<typeof Metadata>;

export const KubeObject = z.object({ apiVersion: z.string(), kind: z.string(), metadata: Metadata });
export type KubeObject = z.infer<typeof KubeObject>;

export const ConditionStatus = z.enum(['True', 'False', 'Unknown']);
export type ConditionStatus = z.infer<typeof ConditionStatus>;

export const Condition = z.object({
  type: z.string(),
  status: ConditionStatus,
  reason: z.string().optional(),
  message: z.string().optional(),
  lastTransitionTime: Time.optional(),
  observedGeneration: Count.optional(),
});
export type Condition = z.infer<typeof Condition>;

export const ConditionGate = z.object({
  conditionType: z.string(),
  polarity: z.enum(['Positive', 'Negative']).optional(),
});
export type ConditionGate = z.infer<typeof ConditionGate>;

/** Names an object in the same namespace. Its API version comes from the contract label on its CRD. */
export const ContractReference = z.object({
  apiGroup: z.string().min(1),
  kind: z.string().min(1),
  name: z.string().min(1),
});
export type ContractReference = z.infer<typeof ContractReference>;

export const TemplateMetadata = z.object({ labels: Strings.optional(), annotations: Strings.optional() });
export type TemplateMetadata = z.infer<typeof TemplateMetadata>;

const Requirement = z.object({
  key: z.string(),
  operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
  values: z.array(z.string()).optional(),
});

export const LabelSelector = z.object({
  matchLabels: Strings.optional(),
  matchExpressions: z.array(Requirement).optional(),
});
export type LabelSelector = z.infer<typeof LabelSelector>;

/** A condition in the v1beta1 shape, which upstream keeps under `status.deprecated`. */
export const LegacyCondition = Condition.omit({ observedGeneration: true }).extend({ severity: z.string().optional() });
export type LegacyCondition = z.infer<typeof LegacyCondition>;

export const LegacyStatus = z.object({
  v1beta1: z
    .looseObject({
      conditions: z.array(LegacyCondition).optional(),
      readyReplicas: Count.optional(),
      unavailableReplicas: Count.optional(),
      updatedReplicas: Count.optional(),
    })
    .optional(),
});
