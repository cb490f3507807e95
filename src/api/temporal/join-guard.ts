import type { EntityRef } from './messages.js';

// What the join guard writes, and what its workflow and activities say to each other.

/** Times in seconds since the epoch. They are labels because OSM rebuilds a pool's config when an annotation changes. */
export const GuardLabel = {
  nudgedAt: 'quorate.dev/nudged-at',
  /** The guard last acted on a dead token then, so older Machines may hold that token. */
  repairedAt: 'quorate.dev/token-repaired-at',
  revivedAt: 'quorate.dev/token-revived-at',
} as const;

/** On a token's Secret that the guard made: the MachineDeployment that it is for. */
export const REVIVED_FOR = 'quorate.dev/revived-for';

export type GuardStep = 'Nudge' | 'ResetKubeconfig' | 'ReviveToken' | 'DeleteMachine';

/** It only paces: whether a step is due at all is read from Kubernetes. */
export interface GuardMemory {
  troubleSince?: number;
  goodSince?: number;
  /** How often OSM has been nudged about the current problem. */
  nudges?: number;
  deletedAt?: number;
  /** The last warning, which is not repeated. */
  warned?: string;
}

export interface GuardProgress {
  gone: boolean;
  step?: { name: GuardStep; summary: string };
  /** The current state, or what is being waited for. */
  state: string;
  againInMs?: number;
  memory: GuardMemory;
}

/** A step reads again, acts only if it is still the step that is due, and then observes. */
export type GuardActivities = Record<
  `joinGuard${'Observe' | GuardStep}`,
  (ref: EntityRef, memory: GuardMemory) => Promise<GuardProgress>
> & { joinGuardReportFailure(ref: EntityRef, cause: string): Promise<void> };
