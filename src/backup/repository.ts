import { createHash } from 'node:crypto';
import { pipeline, Readable, type Transform } from 'node:stream';
import { createGunzip, createGzip } from 'node:zlib';
import type { BackupPolicy } from '../api/backup.js';
import { type Secret, Secrets } from '../api/core.js';
import type { Reader } from '../clients/kube/kube.js';
import { secretText } from '../clients/kube/secret-data.js';
import { StoreError } from '../clients/s3/answers.js';
import { Bucket, type StoreAccess } from '../clients/s3/bucket.js';
import type { StoredFile } from './format.js';
import { Keys } from './keys.js';

export const KEY_FILE = 'key.txt';
/** The fastest level takes a third of the default's time, for files that are a little larger. */
export const GZIP = { level: 1, chunkSize: 256 * 1024 };

type Bytes = AsyncIterable<Uint8Array>;

export interface Destination {
  access: StoreAccess;
  prefix?: string;
  keys: Keys;
  namespace: string;
}

/** A policy names its Secrets without a namespace, so it reaches no other tenant's. */
export async function destinationOf(kube: Reader, { metadata, spec }: BackupPolicy): Promise<Destination> {
  const namespace = metadata.namespace ?? '';
  const read = async (name: string): Promise<Secret> => {
    const secret = await kube.get(Secrets, { namespace, name });
    if (!secret) throw new Error(`Secret ${name} is missing. BackupPolicy ${metadata.name} names it.`);
    return secret;
  };
  const [store, key] = await Promise.all([read(spec.store.secretName), read(spec.keySecretName)]);
  const keys = await Keys.parse(required(key, KEY_FILE), `${KEY_FILE} in Secret ${spec.keySecretName}`);
  return { access: accessIn(store, spec.store.bucket), prefix: spec.store.prefix, keys, namespace };
}

function required(secret: Secret, key: string): string {
  const text = secretText(secret, key)?.trim();
  if (!text) throw new Error(`Secret ${secret.metadata.name} has no ${key}`);
  return text;
}

function accessIn(secret: Secret, bucket: string): StoreAccess {
  const word = (key: string): string => {
    const text = required(secret, key);
    if (/[^!-~]/.test(text)) throw new Error(`${key} in Secret ${secret.metadata.name} must be one word, in ASCII`);
    return text;
  };
  const endpoint = word('endpoint');
  if (!/^https?:\/\/[^/@?#]+\/?$/.test(endpoint) || !URL.canParse(endpoint))
    throw new Error(`endpoint in Secret ${secret.metadata.name} must be like https://HOST[:PORT], with no path`);
  return {
    endpoint: new URL(endpoint),
    bucket,
    region: secretText(secret, 'region')?.trim() ? word('region') : 'us-east-1',
    accessKeyId: word('accessKeyId'),
    secretAccessKey: word('secretAccessKey'),
    ca: secretText(secret, 'ca.crt')?.trim() || undefined,
  };
}

export function namespaceFolder({ prefix, namespace }: Destination): string {
  return `${prefix?.replace(/\/?$/, '/') ?? ''}${namespace}/`;
}

/** Changes with the place or the key, but not with the credentials. */
export function digestOf(destination: Destination, cluster: string): string {
  const { access, keys } = destination;
  const parts = [access.endpoint.origin, access.bucket, namespaceFolder(destination), cluster, keys.recipient];
  return createHash('sha256').update(parts.join('\n')).digest('hex').slice(0, 16);
}

/** The backups of one cluster name, in one bucket and under one key file. Files are compressed and encrypted on their way. */
export class Repository {
  readonly bucket: Bucket;
  readonly keys: Keys;
  readonly root: string;
  readonly origin: { namespace: string; cluster: string };
  readonly digest: string;

  constructor(destination: Destination, cluster: string, signal?: AbortSignal) {
    const { access, keys, namespace } = destination;
    this.bucket = new Bucket(access, signal);
    this.keys = keys;
    this.root = `${namespaceFolder(destination)}${cluster}/`;
    this.origin = { namespace, cluster };
    this.digest = digestOf(destination, cluster);
  }

  backupFolder({ timeline, id }: { timeline: string; id: string }): string {
    return `${this.root}${timeline}/snapshots/${id}/`;
  }

  chainFolder(timeline: string, chain: string): string {
    return `${this.root}${timeline}/changes/${chain}/`;
  }

  /** Whether a signed document was written for this cluster and that timeline. */
  isHome(document: { namespace: string; cluster: string; timeline: string }, timeline: string): boolean {
    const { namespace, cluster } = this.origin;
    return document.namespace === namespace && document.cluster === cluster && document.timeline === timeline;
  }

  encoded(plain: Bytes | Buffer): Bytes {
    return this.keys.encrypt(through(plain, createGzip(GZIP)));
  }

  /** What it yields is not proved until it has ended. */
  async *read(key: string, expected?: Pick<StoredFile, 'bytes' | 'sha256'>): AsyncGenerator<Buffer> {
    const name = key.slice(this.root.length).split('/').slice(-2).join('/');
    const damaged = (how: string): Error => new Error(`${name} in the store is ${how}`);
    const hash = createHash('sha256');
    let bytes = 0;
    let interrupted: unknown;
    const download = async function* (bucket: Bucket): Bytes {
      try {
        yield* bucket.download(key);
      } catch (error) {
        interrupted = error;
        throw error;
      }
    };
    try {
      for await (const chunk of through(this.keys.decrypt(download(this.bucket)), createGunzip(GZIP))) {
        bytes += chunk.length;
        if (bytes > (expected?.bytes ?? Infinity)) break;
        hash.update(chunk);
        yield chunk;
      }
    } catch (error) {
      if (interrupted || error instanceof StoreError) throw interrupted ?? error;
      throw damaged('truncated, altered, or encrypted with another key');
    }
    if (expected && (bytes !== expected.bytes || hash.digest('hex') !== expected.sha256))
      throw damaged('not the file that was backed up');
  }

  close(): void {
    this.bucket.close();
  }
}

export function through(source: Bytes | Buffer, transform: Transform): AsyncIterable<Buffer> {
  // An error of the source destroys the transform, and so reaches its reader.
  return pipeline(Readable.from(source, { objectMode: false }), transform, () => {});
}
