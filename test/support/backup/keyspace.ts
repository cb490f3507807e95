import { randomBytes } from 'node:crypto';
import type { WorkloadCluster } from '../workload.js';

const base64 = (bytes: string | Buffer) => Buffer.from(bytes).toString('base64');

/** Writes to a light workload cluster's etcd members, which its API server does not use. */
export function keyspaceOf({ etcd, hosts }: WorkloadCluster) {
  const send = (path: string, body: object) =>
    etcd.http([...hosts.values()].find(({ member }) => member.process.running).member, `/v3/${path}`, body);
  const put = (key: string, value: string | Buffer, lease?: number) => ({
    key: base64(key),
    value: base64(value),
    lease,
  });
  const keyspace = {
    send,
    put: (...args: Parameters<typeof put>) => send('kv/put', put(...args)),
    /** In one revision. */
    putAll: (keys: string[], value: string) =>
      send('kv/txn', { success: keys.map((key) => ({ requestPut: put(key, value) })) }),
    delete: (key: string, end?: string) => send('kv/deleterange', { key: base64(key), rangeEnd: end && base64(end) }),
    /** As an API server would have left it, with so much that gzip cannot shrink. */
    async seed(mebibytes = 0) {
      await keyspace.put('/registry/namespaces/kube-system', 'the namespace');
      for (let count = 0; count < mebibytes; count++)
        await keyspace.put(`/registry/large/${count}`, randomBytes(2 ** 20));
    },
  };
  return keyspace;
}
