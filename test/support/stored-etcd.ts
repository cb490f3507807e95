// Gives the members of the simulated fleet a database, which the benchmark has no use for: sizes, and a snapshot.
import { createHash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import protobuf from 'protobufjs';
import type { answerEtcd } from '../../bench/fleet/world/etcd.js';
import { writeBolt } from '../../src/backup/bolt/writer.js';
import { contentOf, openSpool } from '../../src/backup/spool.js';
import { entry, SYSTEM } from './backup/database.js';

export const QUOTA = 1_000 * 2 ** 20;
/** By the name of the cluster. Nine tenths of it are in use. */
export const shareOfQuota = new Map<string, number>();

const { root } = protobuf.parse(`
  syntax = "proto3";
  message Header { uint64 clusterId = 1; uint64 memberId = 2; int64 revision = 3; }
  message Status {
    Header header = 1;
    string version = 2;
    int64 dbSize = 3;
    uint64 leader = 4;
    int64 dbSizeInUse = 9;
    int64 dbSizeQuota = 12;
  }
  message Snapshot { uint64 remainingBytes = 2; bytes blob = 3; }
`);

function frame(type: string, fields: object): Buffer {
  const message = root.lookupType(type).encode(root.lookupType(type).fromObject(fields)).finish();
  const framed = Buffer.concat([Buffer.alloc(5), message]);
  framed.writeUInt32BE(message.length, 1);
  return framed;
}

/** The database, and then its checksum. */
export async function snapshotParts(): Promise<Buffer[]> {
  const file = await openSpool();
  try {
    await writeBolt(file.fd, { key: [entry(2, SYSTEM, 'namespace')] });
    const database = await buffer(contentOf(file));
    return [database, createHash('sha256').update(database).digest()];
  } finally {
    await file.close();
  }
}

export function withDatabase(others: typeof answerEtcd): typeof answerEtcd {
  return async (cluster, node, stream, headers) => {
    const self = cluster.members.find(({ name }) => name === node);
    const method = headers[':path']?.split('/').at(-1);
    const dbSize = QUOTA * (shareOfQuota.get(node.replace(/-[^-]+$/, '')) ?? 0.05);
    if (method === 'metrics') {
      const lines = [
        `etcd_mvcc_db_total_size_in_bytes ${dbSize}`,
        `etcd_mvcc_db_total_size_in_use_in_bytes ${0.9 * dbSize}`,
        `etcd_server_quota_backend_bytes ${QUOTA}`,
      ];
      const end = stream.end.bind(stream);
      // gzip files can be joined.
      stream.end = (body) => end(Buffer.concat([body, gzipSync(`${lines.join('\n')}\n`)]));
    }
    if (!self || (method !== 'Status' && method !== 'Snapshot')) return others(cluster, node, stream, headers);
    await buffer(stream.iterator({ destroyOnReturn: false }));
    const header = { clusterId: 1, memberId: self.id, revision: 2 };
    const sizes = { dbSize, dbSizeInUse: 0.9 * dbSize, dbSizeQuota: QUOTA };
    const frames =
      method === 'Status'
        ? [frame('Status', { header, version: '3.6.5', leader: cluster.leaderId, ...sizes })]
        : (await snapshotParts()).map((blob) => frame('Snapshot', { blob }));
    stream.respond({ ':status': 200, 'content-type': 'application/grpc' }, { waitForTrailers: true });
    stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': 0 })).end(Buffer.concat(frames));
  };
}
