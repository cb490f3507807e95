// The request to renew or rotate a cluster's CAs, and how far it has come.
import { z } from 'zod';
import { Count, Time } from './meta.js';

export const CaPhase = z.enum(['renew', 'trust', 'sign', 'drop', 'signWithOld', 'dropNew']);
export type CaPhase = z.infer<typeof CaPhase>;

/** A renewal, a rotation, and the way back from one. */
export const CA_SEQUENCES: CaPhase[][] = [['renew'], ['trust', 'sign', 'drop'], ['signWithOld', 'dropNew']];

/** Whose certificates each phase trusts. The first also signs. */
export const TRUSTED: Record<CaPhase, ('old' | 'new')[]> = {
  renew: ['new'],
  trust: ['old', 'new'],
  sign: ['new', 'old'],
  drop: ['new'],
  signWithOld: ['old', 'new'],
  dropNew: ['old'],
};

export const CaRequest = z.object({
  id: z.string().regex(/^[a-z0-9-]{1,40}$/),
  /** The UID of kube-system, so that a copy of the manifest asks nothing of another cluster. */
  cluster: z.string(),
  upTo: CaPhase,
  replaceWorkers: z.boolean().optional(),
});
export type CaRequest = z.infer<typeof CaRequest>;

/** What still depends on the phase before. */
export const CaClients = z.object({
  at: Time,
  workers: Count,
  /** Some of their names. */
  names: z.string().optional(),
  /** When every Pod's projected token will have been renewed. */
  tokensUntil: Time.optional(),
});
export type CaClients = z.infer<typeof CaClients>;

export const CaProgress = z.object({
  id: z.string(),
  phase: CaPhase,
  since: Time,
  stage: z.enum(['secrets', 'controlPlane', 'workers', 'backup', 'done']),
  /** By this time the last control plane Machine of the phase before had gone. A worker has to be younger. */
  replacedAt: Time.optional(),
  clients: CaClients.optional(),
  poolsRolled: z.boolean().optional(),
  backupAfter: Time.optional(),
});
export type CaProgress = z.infer<typeof CaProgress>;

/** Holds the old keys and the new ones, from before the first phase until the last has ended. */
export function spareSecretName(cluster: string): string {
  return `${cluster}-ca-rotation`;
}
