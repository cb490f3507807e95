import type { DatabaseSize, Member } from '../../api/etcd.js';

export type ListedMember = Required<Pick<Member, 'id' | 'name' | 'peerURLs' | 'isLearner'>>;

export interface Alarm {
  memberId: string;
  alarm: string;
}

/** A port of a member's Pod that serves `/metrics`: with the client port's mutual TLS, or in plain HTTP. */
export interface MetricsPort {
  port: number;
  tls: boolean;
}

/** What a member's metrics say of itself and its peers. */
export interface Traffic {
  memberId?: string;
  leads: boolean;
  /** How many bytes it has had from each peer that it has a connection to. */
  received: Record<string, number>;
  /** etcd 3.4 and 3.5 do so after 5 s. */
  dropsSilentPeers: boolean;
  size?: DatabaseSize;
}

/** Upstream's in-memory provider says only who leads. */
export interface Status {
  memberId?: string;
  leaderId: string | null;
  revision?: number;
  /** With the quota from etcd 3.6 on, unless that is the default. */
  size?: DatabaseSize;
}

/** One etcd member, as Quorate talks to it. Every call has a deadline. */
export interface EtcdClient {
  status(): Promise<Status>;
  /** In bytes, from its metrics. Undefined where it has no quota. */
  quota(): Promise<number | undefined>;
  /** A linearizable read, which succeeds only with a quorum behind it. */
  read(): Promise<void>;
  members(): Promise<ListedMember[]>;
  alarms(): Promise<Alarm[]>;
  /**
   * Whether this member has a connection to each peer that it reports on, by member ID.
   * It reports one of the `silent` as connected only if Raft messages from it still arrive.
   */
  peers(silent?: string[]): Promise<Record<string, boolean>>;
  traffic(): Promise<Traffic>;
  /** Of every key up to a revision. Two members' hashes compare only if they have compacted equally far. */
  hash(revision: number): Promise<{ hash: number; compactRevision: string }>;
  /** How many raft snapshots it has written since it started. */
  raftSnapshots(): Promise<number>;
  /** Only the leader accepts this. */
  moveLeader(toMemberId: string): Promise<void>;
  /** A member that is already gone counts as removed. */
  removeMember(memberId: string): Promise<void>;
  /** The member serves nothing meanwhile, and goes on when its caller gives up. */
  defragment(timeoutMs: number, signal?: AbortSignal): Promise<void>;
  /** Has every member drop the history before this revision, and waits until this one has. It may be gone already. */
  compact(revision: number, timeoutMs: number, signal?: AbortSignal): Promise<void>;
  /** The member may have been removed. No call disarms any other alarm. */
  disarmNoSpace(memberId: string): Promise<void>;
}

/** etcd answered, with a gRPC error. Any other error means that the member was unreachable. */
export class EtcdError extends Error {
  override name = 'EtcdError';

  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

/** A call went unanswered until its deadline. */
export class Overdue extends Error {}

export const GrpcCode = {
  unknown: 2,
  invalidArgument: 3,
  deadlineExceeded: 4,
  notFound: 5,
  permissionDenied: 7,
  failedPrecondition: 9,
  unimplemented: 12,
  unavailable: 14,
  unauthenticated: 16,
} as const;
