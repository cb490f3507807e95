// The updates that people send through Temporal, and the activities behind pacing.
import type { EntityRef } from './messages.js';

/** To a control plane's workflow: `hold` takes the reason, and `resume` nothing. To a policy's: `approve`. */
export const Update = { hold: 'hold', resume: 'resume', approve: 'approve' } as const;

export const MAX_REASON_LENGTH = 200;

export function holdReasonFault(reason: unknown): string | undefined {
  const fits = typeof reason === 'string' && reason.trim() !== '' && reason.length <= MAX_REASON_LENGTH;
  return fits ? undefined : `a hold needs a reason: text of 1 to ${MAX_REASON_LENGTH} characters`;
}

export interface ApprovalRequest {
  wave: string;
  change?: string;
}

export interface Approval extends Required<ApprovalRequest> {
  controlPlanes: { controlPlane: string; version: string }[];
}

export type PacingActivities = {
  /** Gives and withdraws turns. Null when the policy is gone. */
  observePolicy(ref: EntityRef): Promise<{ details: string; recheckMs?: number } | null>;
  approveWave(ref: EntityRef, request: ApprovalRequest): Promise<Approval>;
  holdRollout(ref: EntityRef, reason: string): Promise<void>;
  resumeRollout(ref: EntityRef): Promise<void>;
};
