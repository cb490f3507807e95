import { unescape as percentDecode } from 'node:querystring';
import protobuf from 'protobufjs';
import type { DatabaseSize } from '../../api/etcd.js';
import { TooLarge } from '../kube/limits.js';
import type { Channel } from './channel.js';
import { type EtcdClient, EtcdError, GrpcCode, type ListedMember, type Status, type Traffic } from './client.js';
import { DEADLINE_MS, type Deadline } from './deadline.js';
import { stillSilent } from './followers.js';
import { metricsOnChannel } from './metrics.js';

/** A gRPC message starts with a compression flag and its length. */
const PREFIX_BYTES = 5;
/** etcd is run with seven members at most, and each takes some hundred bytes of an answer. */
const LIMITS = { bytes: 2 ** 20 / 4, members: 100 };

// Only the fields that Quorate uses. Their numbers and types are etcd's; a decoder skips the rest.
const { root: messages } = protobuf.parse(`
  syntax = "proto3";
  message Nothing {}
  message Target { uint64 id = 1; }
  message Count { string key = 1; bool countOnly = 9; }
  message Status {
    message Header { uint64 memberId = 2; int64 revision = 3; }
    Header header = 1;
    int64 dbSize = 3;
    uint64 leader = 4;
    int64 dbSizeInUse = 9;
    int64 dbSizeQuota = 12;
  }
  message Compaction { int64 revision = 1; bool physical = 2; }
  message Revision { int64 revision = 1; }
  message Hash { uint32 hash = 2; int64 compactRevision = 3; }
  message AlarmChange {
    enum Action { GET = 0; DEACTIVATE = 2; }
    Action action = 1;
    uint64 id = 2;
    Alarms.Kind alarm = 3;
  }
  message Members {
    message Member { uint64 id = 1; string name = 2; repeated string peerURLs = 3; bool isLearner = 5; }
    repeated Member members = 2;
  }
  message Alarms {
    enum Kind { NONE = 0; NOSPACE = 1; CORRUPT = 2; }
    message Alarm { uint64 memberId = 1; Kind alarm = 2; }
    repeated Alarm alarms = 2;
  }
`);

interface StatusAnswer extends Record<keyof DatabaseSize | 'leader', string> {
  header: { memberId: string; revision: string } | null;
}

interface Method {
  path: string;
  takes?: string;
  gives?: string;
  /** Without a leader it fails at once, where it would otherwise wait for one. */
  needsLeader?: boolean;
  changes?: boolean;
}

const METHODS = {
  status: { path: 'Maintenance/Status', gives: 'Status' },
  read: { path: 'KV/Range', takes: 'Count', needsLeader: true },
  members: { path: 'Cluster/MemberList', gives: 'Members' },
  alarms: { path: 'Maintenance/Alarm', gives: 'Alarms', needsLeader: true },
  hash: { path: 'Maintenance/HashKV', takes: 'Revision', gives: 'Hash' },
  moveLeader: { path: 'Maintenance/MoveLeader', takes: 'Target', needsLeader: true, changes: true },
  removeMember: { path: 'Cluster/MemberRemove', takes: 'Target', needsLeader: true, changes: true },
  defragment: { path: 'Maintenance/Defragment', changes: true },
  compact: { path: 'KV/Compact', takes: 'Compaction', needsLeader: true, changes: true },
  disarm: { path: 'Maintenance/Alarm', takes: 'AlarmChange', needsLeader: true, changes: true },
} satisfies Record<string, Method>;

const SERVER_ID = /^etcd_server_id\{server_id="([0-9a-f]+)"\} 1$/m;
const DROPS_SILENT_PEERS = /^etcd_server_version\{server_version="3\.[45]\./m;
const ACTIVE_PEER = /^etcd_network_active_peers\{Local="[0-9a-f]+",Remote="([0-9a-f]+)"\} (\S+)$/gm;

/** It reads the whole database. */
const HASH_MS = 20_000;

const QUOTA = 'etcd_server_quota_backend_bytes';

/** By connection. A quota changes only with a restart, and reading metrics costs more than all other calls together. */
const quotas = new WeakMap<object, number | undefined>();

/** etcd's gRPC API, called directly: these are a few unary calls, and grpc-js cannot run over a given stream. */
export class GrpcEtcdClient implements EtcdClient {
  /** That of the last answer. */
  private connection?: object;
  private lastScrape?: Promise<string>;

  constructor(
    private readonly channel: () => Promise<Channel>,
    private readonly metrics = async (): Promise<string> => metricsOnChannel(await channel()),
  ) {}

  async status(): Promise<Status> {
    const { header, leader, dbSize, dbSizeInUse, dbSizeQuota } = await this.call<StatusAnswer>(METHODS.status);
    return {
      memberId: header?.memberId,
      leaderId: leader === '0' ? null : leader,
      revision: positive(header?.revision),
      size: sizeOf(dbSize, dbSizeInUse, dbSizeQuota),
    };
  }

  async quota(): Promise<number | undefined> {
    const { connection } = this;
    if (connection && quotas.has(connection)) return quotas.get(connection);
    const [metrics, members] = await Promise.all([this.lastScrape ?? this.metrics(), this.members()]);
    checkSource(metrics, members);
    const quota = positive(gauge(QUOTA, metrics));
    if (connection) quotas.set(connection, quota);
    return quota;
  }

  async read(): Promise<void> {
    // etcd checks permissions only after a quorum has confirmed the read.
    await this.call(METHODS.read, { key: 'health', countOnly: true }).catch(accepting(GrpcCode.permissionDenied));
  }

  async members(): Promise<ListedMember[]> {
    const { members } = await this.call<{ members: ListedMember[] }>(METHODS.members);
    if (members.length > LIMITS.members) throw new TooLarge(`etcd lists more than ${LIMITS.members} members`);
    return members;
  }

  async alarms(): ReturnType<EtcdClient['alarms']> {
    const { alarms } = await this.call<{ alarms: { memberId: string; alarm: string | number }[] }>(METHODS.alarms);
    if (alarms.length > 2 * LIMITS.members) throw new TooLarge(`etcd lists more than ${2 * LIMITS.members} alarms`);
    return alarms.flatMap(({ memberId, alarm }) => (alarm === 'NONE' ? [] : { memberId, alarm: String(alarm) }));
  }

  async peers(silent: string[] = []): Promise<Record<string, boolean>> {
    this.lastScrape = this.metrics();
    const [metrics, members] = await Promise.all([this.lastScrape, this.members()]);
    checkSource(metrics, members);
    const self = SERVER_ID.exec(metrics)?.[1];
    // The gauge appears with the first connection, so a peer that was already dead when this member started has none.
    const peers = Object.fromEntries(
      members.flatMap(({ id }) => (self && id !== decimal(self) ? [[id, false as boolean]] : [])),
    );
    for (const [, remote = '', value] of metrics.matchAll(ACTIVE_PEER)) peers[decimal(remote)] = Number(value) > 0;
    const confirmed = silent.filter((id) => peers[id]);
    // etcd 3.6 sets no read timeout on its peer streams, so its gauge stays up for minutes after a peer has frozen.
    const before = Object.fromEntries(confirmed.map((id) => [id, bytesFrom(id, metrics)]));
    for (const id of await stillSilent(confirmed, before, this)) delete peers[id];
    return peers;
  }

  async traffic(): Promise<Traffic> {
    const metrics = await this.metrics();
    const self = SERVER_ID.exec(metrics)?.[1];
    const peers = [...metrics.matchAll(ACTIVE_PEER)].flatMap(([, id = '', value]) =>
      Number(value) > 0 ? decimal(id) : [],
    );
    return {
      memberId: self && decimal(self),
      leads: metrics.includes('\netcd_server_is_leader 1\n'),
      received: Object.fromEntries(peers.map((id) => [id, bytesFrom(id, metrics)])),
      dropsSilentPeers: DROPS_SILENT_PEERS.test(metrics),
      size: sizeOf(
        gauge('etcd_mvcc_db_total_size_in_bytes', metrics),
        gauge('etcd_mvcc_db_total_size_in_use_in_bytes', metrics),
        gauge(QUOTA, metrics),
      ),
    };
  }

  hash(revision: number): ReturnType<EtcdClient['hash']> {
    return this.call(METHODS.hash, { revision }, { deadlineMs: HASH_MS, repeatable: false });
  }

  async raftSnapshots(): Promise<number> {
    return gauge('etcd_snap_fsync_duration_seconds_count', await this.metrics());
  }

  async moveLeader(toMemberId: string): Promise<void> {
    await this.call(METHODS.moveLeader, target(toMemberId));
  }

  async removeMember(memberId: string): Promise<void> {
    await this.call(METHODS.removeMember, target(memberId)).catch(accepting(GrpcCode.notFound));
  }

  async defragment(timeoutMs: number, signal?: AbortSignal): Promise<void> {
    // The connection is made under the short deadline, so that the call is not sent late.
    await this.status();
    await this.call(METHODS.defragment, {}, { deadlineMs: timeoutMs, signal });
  }

  async compact(revision: number, timeoutMs: number, signal?: AbortSignal): Promise<void> {
    // etcd refuses a second compaction at one revision only once this member has finished the first.
    await this.call(METHODS.compact, { revision, physical: true }, { deadlineMs: timeoutMs, signal }).catch(
      (error: unknown) => {
        if (!(error instanceof EtcdError && error.message.includes('has been compacted'))) throw error;
      },
    );
  }

  async disarmNoSpace(memberId: string): Promise<void> {
    await this.call(METHODS.disarm, { action: 'DEACTIVATE', ...target(memberId), alarm: 'NOSPACE' });
  }

  private async call<T>(method: Method, fields: object = {}, deadline: Partial<Deadline> = {}): Promise<T> {
    const { path, takes = 'Nothing', gives = 'Nothing', needsLeader, changes } = method;
    const [input, output] = [messages.lookupType(takes), messages.lookupType(gives)];
    const message = input.encode(input.fromObject(fields)).finish();
    const request = Buffer.concat([Buffer.alloc(PREFIX_BYTES), message]);
    request.writeUInt32BE(message.length, 1);

    const { headers, body, connection } = await (await this.channel()).exchange({
      headers: {
        ':method': 'POST',
        ':path': `/etcdserverpb.${path}`,
        'content-type': 'application/grpc',
        te: 'trailers',
        ...(needsLeader && { hasleader: 'true' }),
      },
      body: request,
      maxBytes: LIMITS.bytes,
      deadlineMs: changes ? DEADLINE_MS.change : DEADLINE_MS.question,
      repeatable: !changes,
      ...deadline,
    });
    this.connection = connection;

    const code = headers['grpc-status'];
    if (code === undefined) throw new Error(`the answer to ${path} has no gRPC status (HTTP ${headers[':status']})`);
    if (code !== '0')
      throw new EtcdError(Number(code), percentDecode(String(headers['grpc-message'] || `gRPC status ${code}`)));
    // An empty message would decode to a list of no members.
    if (body.length < PREFIX_BYTES || body[0] !== 0 || body.readUInt32BE(1) !== body.length - PREFIX_BYTES)
      throw new Error(`the answer to ${path} is not one whole message`);
    const options = { longs: String, enums: String, defaults: true, arrays: true };
    return output.toObject(output.decode(body.subarray(PREFIX_BYTES)), options) as T;
  }
}

/** protobufjs would wrap a number that is too large round to some other member's. */
function target(id: string): { id: string } {
  if (!/^\d+$/.test(id) || BigInt(id) >= 2n ** 64n) throw new Error(`${JSON.stringify(id)} is not an etcd member ID`);
  return { id };
}

/** On a port without TLS another etcd may answer, and all of these members would seem disconnected. */
function checkSource(metrics: string, members: ListedMember[]): void {
  const self = SERVER_ID.exec(metrics)?.[1];
  if (self && !members.some(({ id }) => id === decimal(self))) throw new Error("the metrics are not a listed member's");
}

function bytesFrom(memberId: string, metrics: string): number {
  return gauge(`etcd_network_peer_received_bytes_total{From="${BigInt(memberId).toString(16)}"}`, metrics);
}

/** 0 for a series that is not there. */
function gauge(series: string, metrics: string): number {
  const start = `\n${series} `;
  const at = metrics.indexOf(start);
  return at < 0 ? 0 : Number.parseFloat(metrics.slice(at + start.length, at + start.length + 32));
}

function sizeOf(...[file, inUse, quota]: (string | number)[]): DatabaseSize | undefined {
  const dbSize = positive(file);
  return dbSize ? { dbSize, dbSizeInUse: positive(inUse), dbSizeQuota: positive(quota) } : undefined;
}

/** A field that a release lacks reads as 0, and a quota that is turned off is negative. */
function positive(value: string | number | undefined): number | undefined {
  return Number.isSafeInteger(Number(value)) && Number(value) > 0 ? Number(value) : undefined;
}

function decimal(hex: string): string {
  return BigInt(`0x${hex}`).toString();
}

function accepting(code: number): (error: unknown) => void {
  return (error) => {
    if (!(error instanceof EtcdError && error.code === code)) throw error;
  };
}
