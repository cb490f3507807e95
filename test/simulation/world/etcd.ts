import { type EtcdClient, EtcdError, GrpcCode, Overdue } from '../../../src/clients/etcd/client.js';
import type { Clock } from '../clock.js';
import { ModelDatabase } from './database.js';
import type { RestoredData } from './restored-data.js';

/** etcd counts a peer for a change of membership only once it has been connected for this long. */
const HEALTH_INTERVAL_MS = 5_000;
const ELECTION_MS = 1_200;
const DATA_LOSS = 15;

export interface ModelMember {
  id: string;
  /** Empty until it has started. */
  name: string;
  peerURL: string;
  isLearner: boolean;
  running: boolean;
  cutOff: boolean;
  connectedAt: number;
  alarms: string[];
  /** It serves no read while it defragments, but keeps its connections. */
  defragmenting?: boolean;
  defragmentations?: number;
}

/** `everyVoter` holds up to 3.5.29 and 3.6.10, and `grownQuorum` after them. */
export type AddRule = 'everyVoter' | 'grownQuorum';

/** etcd's membership, leadership and refusals. It stores no keys. test/conformance holds it to the real thing. */
export class ModelEtcd {
  members: ModelMember[] = [];
  leader?: ModelMember;
  /** etcd raises CORRUPT for member 0 when it cannot tell whose data is wrong. */
  unidentifiedAlarm = false;
  readonly database: ModelDatabase;
  /** Where this cluster began as a restore's seed. */
  restored?: RestoredData;
  /** With those that have been removed, whose alarms stay. */
  private everListed: ModelMember[] = [];
  /** Those that were up to date with this leader when it lost them. */
  private readonly caughtUp = new Set<ModelMember>();
  private electing = false;
  private lastId = 2n ** 63n;

  constructor(
    private readonly clock: Clock,
    private readonly addRule: AddRule,
    private readonly onChange: () => void = () => {},
  ) {
    this.database = new ModelDatabase(this, clock);
  }

  get voters(): ModelMember[] {
    return this.members.filter((member) => !member.isLearner);
  }

  get hasAlarm(): boolean {
    return this.unidentifiedAlarm || this.everListed.some(({ alarms }) => alarms.length > 0);
  }

  get isCorrupt(): boolean {
    return this.unidentifiedAlarm || this.everListed.some(({ alarms }) => alarms.includes('CORRUPT'));
  }

  get isFull(): boolean {
    return this.hasAlarm && !this.isCorrupt;
  }

  isSound = (member: ModelMember): boolean => this.isConnected(member) && !member.alarms.includes('CORRUPT');

  disarm(): void {
    for (const member of this.everListed) member.alarms = [];
    this.unidentifiedAlarm = false;
    this.database.makeRoom();
    this.onChange();
  }

  isConnected = (member: ModelMember): boolean => member.running && !member.cutOff;

  hasQuorum(voters = this.voters): boolean {
    return voters.filter(this.isConnected).length > voters.length / 2;
  }

  /** A member that the cluster starts with. */
  found(name: string, peerURL: string): ModelMember {
    if (this.members.length === 0) this.everListed = [];
    const member = this.enrol(peerURL);
    this.leader = member;
    this.set(member, { name, isLearner: false, running: true });
    return member;
  }

  addLearner(peerURL: string): ModelMember {
    this.needLeader();
    const { voters } = this;
    const settled = voters.filter(this.isSettled).length;
    const needed = this.addRule === 'everyVoter' ? voters.length : Math.floor((voters.length + 1) / 2) + 1;
    if (voters.length > 1 && settled < needed) throw unavailable('unhealthy cluster');
    if (this.members.some((member) => member.isLearner))
      throw new EtcdError(GrpcCode.failedPrecondition, 'etcdserver: too many learner members in cluster');
    const member = this.enrol(peerURL);
    this.onChange();
    return member;
  }

  promote(member: ModelMember): void {
    this.needLeader();
    if (!this.members.includes(member)) throw new EtcdError(GrpcCode.notFound, 'etcdserver: member not found');
    // etcd compares positions in the log, so it promotes a learner that has died since it caught up.
    if (!this.isConnected(member) && !this.caughtUp.has(member))
      throw new EtcdError(
        GrpcCode.failedPrecondition,
        'etcdserver: can only promote a learner member which is in sync with leader',
      );
    this.set(member, { isLearner: false });
  }

  /** A member that has been removed does not start again. */
  set(member: ModelMember, changes: Partial<ModelMember>): void {
    const wasConnected = this.isConnected(member);
    Object.assign(member, changes);
    member.running &&= this.members.includes(member);
    if (!wasConnected && this.isConnected(member)) {
      member.connectedAt = this.clock.now;
      this.database.onConnect(member);
      this.restored?.onConnect(member);
    }
    if (wasConnected && !this.isConnected(member)) this.caughtUp.add(member);
    if (!this.leader || !this.isConnected(this.leader) || !this.hasQuorum()) this.elect();
    this.onChange();
  }

  /** Leaves the cluster without a leader for an election's length. */
  elect(): void {
    const former = this.leader;
    this.leader = undefined;
    this.caughtUp.clear();
    if (this.electing || !this.hasQuorum()) return;
    this.electing = true;
    this.clock.after(ELECTION_MS, () => {
      this.electing = false;
      const candidates = this.hasQuorum() ? this.voters.filter(this.isConnected) : [];
      this.leader = candidates.find((candidate) => candidate !== former) ?? candidates[0];
      this.onChange();
    });
  }

  /** What a member answers, without the network in between. */
  answers(self: ModelMember): {
    [Call in keyof EtcdClient]: (...args: Parameters<EtcdClient[Call]>) => Awaited<ReturnType<EtcdClient[Call]>>;
  } {
    const running = (): void => {
      if (!self.running) throw new Error('the connection to etcd was refused');
    };
    const voting = (): void => {
      running();
      if (self.isLearner) throw unavailable('rpc not supported for learner');
    };
    const led = (): void => {
      voting();
      if (self.cutOff) throw unavailable('no leader');
      this.needLeader();
      if (self.defragmenting) throw new Overdue('etcd did not answer within 4 s');
    };
    return {
      status: () => {
        running();
        const leaderId = (!self.cutOff && this.leader?.id) || null;
        const revision = this.restored?.revisionOf(self, this.database.revision) ?? this.database.revision;
        return { memberId: self.id, leaderId, revision, size: this.database.sizeOf(self) };
      },
      quota: () => {
        voting();
        return this.database.quota;
      },
      read: led,
      hash: (revision) => {
        voting();
        return { hash: this.restored?.hashOf(self, revision) ?? revision, compactRevision: '0' };
      },
      raftSnapshots: () => {
        voting();
        return this.restored?.seed === self ? this.restored.snapshots : 0;
      },
      members: () => {
        voting();
        return this.members.map(({ id, name, peerURL, isLearner }) => ({ id, name, peerURLs: [peerURL], isLearner }));
      },
      alarms: () => {
        led();
        this.restored?.onEntry();
        const raised = this.everListed.flatMap(({ id, alarms }) => alarms.map((alarm) => ({ memberId: id, alarm })));
        return this.unidentifiedAlarm ? [...raised, { memberId: '0', alarm: 'CORRUPT' }] : raised;
      },
      peers: () => {
        voting();
        const peers = this.members.filter((peer) => peer !== self);
        return Object.fromEntries(peers.map((peer) => [peer.id, !self.cutOff && this.isConnected(peer)]));
      },
      moveLeader: (id) => {
        led();
        if (this.leader !== self) throw new EtcdError(GrpcCode.failedPrecondition, 'etcdserver: not leader');
        const transferee = this.voters.find((voter) => voter.id === id);
        if (!transferee) throw new EtcdError(GrpcCode.failedPrecondition, 'etcdserver: bad leader transferee');
        if (!this.isConnected(transferee)) throw new Error('etcd did not answer within 10 s');
        this.leader = transferee;
        this.caughtUp.clear();
      },
      defragment: voting,
      compact: (revision) => {
        led();
        if (this.isCorrupt) throw new EtcdError(DATA_LOSS, 'etcdserver: corrupt cluster');
        this.database.compact(self, revision);
      },
      disarmNoSpace: (id) => {
        led();
        for (const member of this.everListed)
          if (member.id === id) member.alarms = member.alarms.filter((alarm) => alarm !== 'NOSPACE');
        this.database.awaitWrite();
        this.onChange();
      },
      removeMember: (id) => {
        led();
        const member = this.members.find((candidate) => candidate.id === id);
        if (member) this.remove(member, self);
      },
    };
  }

  private remove(member: ModelMember, asked: ModelMember): void {
    const { voters } = this;
    if (voters.length === 1 && !member.isLearner)
      throw new EtcdError(GrpcCode.unknown, 'etcdserver: re-configuration failed due to not enough started members');
    // A connection is only as old as its younger end.
    const settled = this.isSettled(asked) ? voters.filter(this.isSettled).length : 1;
    if (!member.isLearner && this.isConnected(member) && settled - 1 < 1 + Math.floor((voters.length - 1) / 2))
      throw unavailable('unhealthy cluster');
    this.members = this.members.filter((other) => other !== member);
    this.set(member, { running: false });
  }

  private isSettled = (member: ModelMember): boolean =>
    this.isConnected(member) && this.clock.now - member.connectedAt >= HEALTH_INTERVAL_MS;

  private needLeader(): void {
    if (!this.leader) throw unavailable('no leader');
  }

  private enrol(peerURL: string): ModelMember {
    const id = String(++this.lastId);
    const member = {
      id,
      name: '',
      peerURL,
      isLearner: true,
      running: false,
      cutOff: false,
      connectedAt: 0,
      alarms: [],
    };
    this.members.push(member);
    this.everListed.push(member);
    return member;
  }
}

function unavailable(message: string): EtcdError {
  return new EtcdError(GrpcCode.unavailable, `etcdserver: ${message}`);
}
