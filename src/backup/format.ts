// What is stored in a bucket. Every later release must read it: see docs/backups.md.

import { z } from 'zod';
import { BackupReason } from '../api/backup.js';
import { ContractReference, Count, Strings, Time } from '../api/meta.js';

export const FORMAT = 1;

export const FILES = { manifest: 'manifest.json', snapshot: 'snapshot.db.gz.age', secrets: 'secrets.json.gz.age' };

/** Each signed document names its own place, so that it cannot be passed off as another's. */
const Origin = z.object({
  format: z.literal(FORMAT),
  namespace: z.string(),
  cluster: z.string(),
  timeline: z.string(),
});

/** `bytes` and `sha256` are of the plain file. The others are what the store listed when the file was read back. */
const StoredFile = z.object({ bytes: Count, sha256: z.string(), storedBytes: Count, etag: z.string() });
export type StoredFile = z.infer<typeof StoredFile>;

export const Manifest = Origin.extend({
  id: z.string(),
  reason: BackupReason,
  takenAt: Time,
  verifiedAt: Time,
  revision: Count,
  /** The changes that follow it. */
  chain: z.string().optional(),
  controlPlane: z.object({ kind: z.string(), name: z.string(), infrastructureRef: ContractReference }),
  kubernetesVersion: z.string(),
  etcdVersion: z.string(),
  /** By Secret: the SHA-256 of its public key, in DER. */
  publicKeys: Strings,
  snapshot: StoredFile,
  secrets: StoredFile,
});
export type Manifest = z.infer<typeof Manifest>;

/** `kv` is an `mvccpb.KeyValue`, and absent for a key that is gone. Both it and `key` are in base64. */
const Change = z.object({
  revision: Count,
  /** It was made between these. etcd keeps no times, and a stream that catches up gets old changes. */
  after: Time.optional(),
  at: Time,
  key: z.string(),
  kv: z.string().optional(),
});
export type Change = z.infer<typeof Change>;

/** Every change in a range of revisions. */
export const Segment = Origin.extend({
  chain: z.string(),
  first: Count,
  last: Count,
  /** Nothing else had changed by then. */
  until: Time.optional(),
  changes: z.array(Change),
});
export type Segment = z.infer<typeof Segment>;

export const ID = /^(\d{4})(\d\d)(\d\d)-(\d\d)(\d\d)(\d\d)-(\d{3})$/;
export const TIMELINE = /^[0-9a-f-]{36}\.[0-9a-f]{1,16}$/;

/** Of a backup or a chain. They sort by time. */
export function idAt(ms: number): string {
  return new Date(ms).toISOString().replace(/[-:Z]/g, '').replace(/[T.]/g, '-');
}

export function timeOf(id: string): string {
  return id.replace(ID, '$1-$2-$3T$4:$5:$6.$7Z');
}

/** One history of one cluster. A new cluster has another UID, and a restored one mostly another etcd cluster ID. */
export function timelineOf(clusterUid: string, etcdClusterId: string): string {
  const timeline = `${clusterUid}.${etcdClusterId}`;
  if (!TIMELINE.test(timeline)) throw new Error("the cluster's kube-system has no usable UID");
  return timeline;
}

export function isSameCluster(timeline: string, other: string): boolean {
  return timeline.split('.')[0] === other.split('.')[0];
}

export function segmentName({ first, last }: Pick<Segment, 'first' | 'last'>): string {
  return `${[first, last].map((revision) => String(revision).padStart(16, '0')).join('-')}.json.gz.age`;
}

export function rangeOf(key: string): Pick<Segment, 'first' | 'last'> | undefined {
  const [, first, last] = /\/(\d{16})-(\d{16})\.json\.gz\.age$/.exec(key) ?? [];
  return first ? { first: Number(first), last: Number(last) } : undefined;
}
