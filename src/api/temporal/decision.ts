// What the planner tells the control plane workflow. `quorate history` reads `saga`, `next`, `generation` and `display`
// in the histories of earlier releases.

import type { LongTask } from '../records.js';
import type { Ending, Saga, Standing } from './standing.js';

/** No activity writes later than this after its reads began, and so its intent lives no longer. */
export const INTENT_LIFE_MS = 30_000;

/** No write is sent on older reads. The rest of an intent's life is for the request to land, and for clock skew. */
export const READS_LIFE_MS = INTENT_LIFE_MS - 10_000;

/** A change to Machines or to etcd's membership, or the claim of a long task. */
export const CHANGES = [
  'createMachine',
  'deleteMachine',
  'updateMachine',
  'removeMember',
  'releaseMachine',
  'adoptMachines',
  'startTask',
] as const;
export type Change = (typeof CHANGES)[number];

export const HOUSEKEEPING = [
  'addFinalizer',
  'removeFinalizer',
  'createCertificates',
  'issueKubeconfig',
  'syncMetadata',
  'clearLeftovers',
  'recordCertificateExpiry',
  'askExtensions',
  'recordUpdate',
  'revokeToken',
  'deleteNode',
  'moveLeader',
  'endTask',
  'endRestore',
  'disarmNoSpace',
  'leaveLoadBalancer',
  'annotateMachines',
  'annotateNodes',
  'updateKubeadmConfig',
  'grantKubeadmRoles',
  'updateKubeProxy',
  'updateCoreDns',
  'beginCaPhase',
  'writeCas',
  'publishCas',
  'checkCaClients',
  'rollWorkerPools',
  'forgetUnusedCas',
  'recordCaProgress',
] as const;
export type HousekeepingName = (typeof HOUSEKEEPING)[number];

/** Says which step is meant. An activity acts only if the planner names the same one on fresh reads. */
export interface StepId {
  /** `wait` resolves without a person, and `blocked` needs one. */
  action: Change | 'none' | 'wait' | 'blocked';
  machine?: string;
  memberId?: string;
  failureDomain?: string;
}

export interface Step extends StepId {
  reason: string;
  /** The reason of the `Waiting` or `Blocked` condition. The condition's time restarts when it changes. */
  code?: string;
}

export interface HousekeepingTask {
  name: HousekeepingName;
  summary: string;
  /** The next change waits for it. Other housekeeping may fail without holding anything up. */
  prerequisite: boolean;
}

export interface Decision {
  /** Absent when no operation is due. */
  saga?: Saga;
  next: Step;
  housekeeping: HousekeepingTask[];
  task?: Pick<LongTask, 'id' | 'summary' | 'phase' | 'timeoutMs'>;
  generation: number;
  /** The same for two decisions that ask for the same steps on the same Machines. */
  key?: string;
  /** When to observe again although nothing has changed. */
  recheckMs?: number;
  display?: Display;
}

/** What the workflow shows through Temporal. No step rests on it. */
export interface Display {
  standing: Standing;
  /** How each operation that keeps a record has last ended. */
  endings?: Partial<Record<Saga, Ending>>;
  /** Markdown. */
  details: string;
  /** Temporal knows Quorate's search attributes. */
  searchable: boolean;
}

/** A step that failed for all of its retries, so that status can say so. */
export interface StepFailure {
  step: Change | HousekeepingName;
  cause: string;
  permanent: boolean;
}

/** `superseded`: on fresh reads the planner no longer asked for the step, so nothing was done. */
export type StepResult = 'done' | 'superseded';

/** A step that is asked to observe afterwards answers so, unless that observation fails. */
export interface StepReport {
  result: StepResult;
  decision: Decision;
}

export function resultOf(answer: StepResult | StepReport): StepResult {
  return typeof answer === 'string' ? answer : answer.result;
}

/** Temporal tells a workflow nothing of an activity's attempts, so an answer that holds a decision says which one gave it. */
export function withAttempt(answer: unknown, attempt: number): unknown {
  const holdsDecision = typeof answer === 'object' && answer && ('housekeeping' in answer || 'decision' in answer);
  return holdsDecision ? { ...answer, attempt } : answer;
}

export function isFirstAttempt(answer: unknown): boolean {
  return (answer as { attempt?: number } | null | undefined)?.attempt === 1;
}

export function hasStepsDue({ next, housekeeping }: Pick<Decision, 'next' | 'housekeeping'>): boolean {
  return housekeeping.length > 0 || CHANGES.some((change) => change === next.action);
}
