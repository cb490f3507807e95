// What a control plane's workflow tells the outside. Programs rely on it, so it only ever gains keys.

/** The query that a control plane's workflow answers with its `Standing`, or with null until it has observed. */
export const STANDING = 'standing';

/** An operation, and the part of the workflow that carries it out. */
export type Saga =
  | 'initialize'
  | 'scaleUp'
  | 'scaleDown'
  | 'rollout'
  | 'remediation'
  | 'adoption'
  | 'deletion'
  | 'defragmentation'
  | 'spaceRecovery'
  | 'restore'
  | 'caRotation';

/** `Waiting` resolves without a person, and `Blocked` needs one. */
export type State = 'Settled' | 'Working' | 'Waiting' | 'Blocked' | 'Paused';

export interface Standing {
  cluster?: string;
  /** As the spec asks for it. */
  version: string;
  /** The generation of the spec that all of this is about. */
  generation: number;
  state: State;
  /** The operation that is due. */
  saga?: Saga;
  /** Why it is due. */
  cause?: string;
  /** How far it has come, in words such as "Machine 2 of 3". */
  progress?: string;
  /** Of the `Waiting` or `Blocked` condition. */
  reason?: string;
  message: string;
  since?: string;
  /** Absent while the cluster cannot be read. */
  serving?: boolean;
  /** Absent with external etcd, and while etcd cannot be read. */
  etcd?: Tolerance;
  pacing?: Pacing;
  /** The reasons of `holds` in one text, also while no rollout is due. It may be empty. */
  hold?: string;
  holds?: Hold[];
  /** Its current change waits for no policy, and for none of those holds. */
  override?: Signature;
}

/** Who did something, when and why. Each is absent where nobody has said. */
export interface Signature {
  by?: string;
  at?: string;
  reason?: string;
}

export interface Hold extends Signature {
  /** Absent for `quorate.dev/hold`. */
  name?: string;
  reason: string;
  /** Set where the hold is on the control plane's RolloutPolicy. */
  policy?: string;
}

/** Where a control plane stands under its RolloutPolicy. All but the first two need a rollout that is due. */
export interface Pacing {
  policy: string;
  wave: string;
  phase?: 'queued' | 'stopped' | 'rolling' | 'proving';
  /** The value that opens a gate. */
  ticket?: string;
  /** In the policy's queue, from 1. */
  place?: number;
  windowOpenUntil?: string;
  nextWindow?: string;
  /** In a wave that needs one. */
  approval?: Signature & { state: 'pending' | 'approved' | 'revoked' };
  /** Its rollout is past its deadline. */
  failed?: true;
  /** It is among the causes for which its policy has halted. This needs no rollout either. */
  haltsPolicy?: true;
}

export interface Tolerance {
  voters: number;
  alive: number;
  /** How many more voters may fail before quorum is lost. */
  canLose: number;
}

/** The memo `operation` of a run that carries one out. Each run of a long operation describes its own part. */
export interface OperationMemo {
  saga: Saga;
  cause?: string;
  generation: number;
  startedAt: string;
  /** In its last run: how it ended, or the saga that it gave way to. */
  outcome?: Ending | Saga;
}

export type Ending = 'done' | 'failed' | 'abandoned';

/** Temporal's search attributes, all of the type Keyword. */
export const Attribute = {
  cluster: 'QuorateCluster',
  saga: 'QuorateSaga',
  state: 'QuorateState',
  version: 'QuorateVersion',
} as const;
