import type { IncomingHttpHeaders, ServerHttp2Stream } from 'node:http2';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import protobuf from 'protobufjs';
import { GrpcCode } from '../../../src/clients/etcd/client.js';
import type { Member, SimulatedCluster } from './cluster.js';

const PREFIX_BYTES = 5;
const CHEAPLY = { level: 0, memLevel: 1, windowBits: 9, chunkSize: 1_024 };
/** It keeps the connection to a frozen peer, which is the harder case for the probe. */
const VERSION = '3.6.5';
/** As long as a real member's, packed or not. */
const METRICS = gzipSync(
  Array.from(
    { length: 1_500 },
    (_, line) => `grpc_server_handled_total{grpc_code="${line}",grpc_method="Range",grpc_type="unary"} ${line ** 3}\n`,
  ).join(''),
);

const { root } = protobuf.parse(`
  syntax = "proto3";
  message Target { uint64 id = 1; }
  message Header { uint64 memberId = 2; }
  message Member { uint64 id = 1; string name = 2; repeated string peerURLs = 3; }
  message Reply { Header header = 1; repeated Member members = 2; uint64 leader = 4; }
`);
const [Target, Reply] = [root.lookupType('Target'), root.lookupType('Reply')];

/** Answers one gRPC call as the member on a Node. It has no quorum to lose: the simulator and real etcd test that. */
export async function answerEtcd(
  cluster: SimulatedCluster,
  node: string,
  stream: ServerHttp2Stream,
  headers: IncomingHttpHeaders,
): Promise<void> {
  const request = await buffer(stream.iterator({ destroyOnReturn: false }));
  if (cluster.cutOff || stream.destroyed) return;
  cluster.askedAt = performance.now();
  const self = cluster.members.find(({ name }) => name === node);
  const method = headers[':path']?.split('/').at(-1);
  const grpc = { ':status': 200, 'content-type': 'application/grpc' };
  if (method === 'metrics') {
    stream.respond({ ':status': 200, 'content-encoding': 'gzip' });
    return void stream.end(Buffer.concat([gzipSync(self ? peerMetrics(cluster, self) : '', CHEAPLY), METRICS]));
  }
  // A member that is cut off from its peers still says who it is, and lets a read hang.
  if (self?.downSince && method !== 'Status') return;
  if (!self) {
    const failure = { 'grpc-status': GrpcCode.unavailable, 'grpc-message': 'etcdserver: request timed out' };
    return stream.respond({ ...grpc, ...failure }, { endStream: true });
  }

  const target = (): string => Target.toObject(Target.decode(request.subarray(PREFIX_BYTES)), { longs: String }).id;
  if (method === 'MoveLeader') cluster.leaderId = target();
  if (method === 'MemberRemove') cluster.members = cluster.members.filter(({ id }) => id !== target());
  const listed = ({ id, name }: Member): object => ({ id, name, peerURLs: [`https://${name}:2380`] });
  const fields = {
    header: { memberId: self.id },
    ...(method === 'Status' && { leader: cluster.leaderId }),
    ...(method === 'MemberList' && { members: cluster.members.map(listed) }),
  };
  const message = Reply.encode(Reply.fromObject(fields)).finish();
  const reply = Buffer.concat([Buffer.alloc(PREFIX_BYTES), message]);
  reply.writeUInt32BE(message.length, 1);
  stream.respond(grpc, { waitForTrailers: true });
  stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': 0 })).end(reply);
}

function peerMetrics({ members, leaderId }: SimulatedCluster, self: Member): string {
  const hex = ({ id }: Member): string => BigInt(id).toString(16);
  const peers = members
    .filter((peer) => peer !== self)
    .flatMap((peer) => {
      const heardAt = Math.min(peer.downSince ?? Infinity, self.downSince ?? Infinity, performance.now());
      return [
        `etcd_network_active_peers{Local="${hex(self)}",Remote="${hex(peer)}"} 1`,
        `etcd_network_peer_received_bytes_total{From="${hex(peer)}"} ${Math.floor(heardAt / 100) * 50}`,
      ];
    });
  const own = [
    `etcd_server_version{server_version="${VERSION}"} 1`,
    `etcd_server_id{server_id="${hex(self)}"} 1`,
    `etcd_server_is_leader ${Number(self.id === leaderId)}`,
  ];
  return ['# Of its peers and itself.', ...peers, ...own, ''].join('\n');
}
