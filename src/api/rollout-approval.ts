import { z } from 'zod';
import { KubeObject } from './meta.js';
import { clusterScoped } from './resource.js';
import { MAX_REASON_LENGTH } from './temporal/pacing-messages.js';

/** What a person or a job has decided about one wave. */
export const WaveDecision = z.object({
  action: z.enum(['approve', 'revoke', 'openGate', 'failGate']),
  wave: z.string().max(63),
  tickets: z
    .array(z.string().regex(/^[0-9a-f]{12}$/))
    .min(1)
    .max(10_000)
    .describe("Of the rollouts, or the one of the wave's gate."),
  by: z.string().max(256).optional(),
  reason: z.string().max(MAX_REASON_LENGTH).optional(),
});
export type WaveDecision = z.infer<typeof WaveDecision>;

/** The decision of somebody who may not edit the policy. Quorate writes it to the policy, and deletes this. */
export const RolloutApproval = KubeObject.extend({ spec: WaveDecision.extend({ policy: z.string().max(253) }) });
export type RolloutApproval = z.infer<typeof RolloutApproval>;

export const RolloutApprovals = clusterScoped('quorate.dev/v1alpha1', 'RolloutApproval', RolloutApproval);
