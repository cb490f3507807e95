// What a restore keeps in the store, beside the cluster's backups. It is all that Quorate and a seed can both reach.

import { createCipheriv } from 'node:crypto';
import type { FileHandle } from 'node:fs/promises';
import { basename, dirname } from 'node:path/posix';
import { createGzip } from 'node:zlib';
import { z } from 'zod';
import type { RecoveryPoint } from '../api/restore.js';
import { GZIP, type Repository, through } from '../backup/repository.js';
import { contentOf } from '../backup/spool.js';

/** Bare metal may take hours to come. A seed that needs longer is replaced. */
export const URL_LIFE_MS = 24 * 3_600_000;
const MAX_BYTES = 4_096;
const RECORD = 'started.json';
const ENDED = 'ended';

export const REPORTS = ['ready', 'failed: download', 'failed: checksum', 'failed: disk', 'failed: init'] as const;
export type Report = (typeof REPORTS)[number];

/** All that a host is given. Neither the store's credentials nor the backups' key follow from it. */
export interface Delivery {
  urls: { database: string; report: string; start: string };
  /** For AES-256-CTR, which is the one mode that `openssl enc` has everywhere. The SHA-256 authenticates the file. */
  key: string;
  sha256: string;
  /** What the object `start` has to say, so that being able to write to the bucket starts no seed. */
  token: string;
  ca?: string;
}

export function uploadKey({ root }: Repository, sha256: string): string {
  return `${root}restores/uploads/${sha256}.db.gz.age`;
}

/** Undefined where there is no such object. A store may answer a download of one with any status. */
export async function storedBytes({ bucket }: Repository, key: string): Promise<number | undefined> {
  for await (const { Key, Size } of bucket.list(key)) if (Key === key) return Size;
  return undefined;
}

/** Of every restore that has started a seed. */
export async function startRevisions(repository: Repository): Promise<number[]> {
  const revisions: number[] = [];
  for await (const { Key, Size } of repository.bucket.list(`${repository.root}restores/`)) {
    if (!Key.endsWith(`/${RECORD}`) || Size > MAX_BYTES) continue;
    const document = repository.keys.authentic(await repository.bucket.get(Key, MAX_BYTES));
    revisions.push(z.object({ startRevision: z.number() }).safeParse(document).data?.startRevision ?? 0);
  }
  return revisions;
}

/** What has outlasted the clean-up of a restore, as an upload that landed late. Call only while no restore is under way. */
export async function clearLeftovers({ bucket, root }: Repository): Promise<void> {
  const keys: string[] = [];
  for await (const { Key } of bucket.list(`${root}restores/`)) keys.push(Key);
  const over = keys.filter((key) => [RECORD, ENDED].includes(basename(key))).map((key) => `${dirname(key)}/staged/`);
  for (const key of keys) if (over.some((folder) => key.startsWith(folder))) await bucket.delete(key);
}

/** The files of one restore. Each seed has its own report and its own signal to start. */
export class Staging {
  private readonly folder: string;

  constructor(
    readonly repository: Repository,
    id: string,
  ) {
    this.folder = `${repository.root}restores/${id}/`;
  }

  /** No two builds share a key, so the counter may start at 0. */
  async putDatabase(build: string, file: FileHandle): Promise<void> {
    const cipher = createCipheriv('aes-256-ctr', this.secret(`database ${build}`), Buffer.alloc(16));
    const content = through(through(contentOf(file), createGzip(GZIP)), cipher);
    await this.repository.bucket.upload(this.staged(`${build}.db.gz.enc`), content);
  }

  async delivery({ build, sha256 }: RecoveryPoint, seed: number): Promise<Delivery> {
    const { bucket } = this.repository;
    const urls = {
      database: await bucket.presign('GET', this.staged(`${build}.db.gz.enc`), URL_LIFE_MS),
      report: await bucket.presign('PUT', this.staged(`${seed}.report`), URL_LIFE_MS),
      start: await bucket.presign('GET', this.staged(`${seed}.start`), URL_LIFE_MS),
    };
    const key = this.secret(`database ${build}`).toString('hex');
    return { urls, key, sha256, token: this.tokenOf(build, seed), ca: bucket.access.ca };
  }

  /** A seed repeats `ready` while it waits. Anything but a known word counts as nothing, so no host's text is passed on. */
  async report(seed: number): Promise<Report | undefined> {
    const text = await this.wordIn(`${seed}.report`);
    return REPORTS.find((report) => report === text);
  }

  clearReport(seed: number): Promise<void> {
    return this.repository.bucket.delete(this.staged(`${seed}.report`));
  }

  /** The record stays for good. It outlives the management cluster, whose own backup may bring the request back. */
  async start({ build, startRevision }: RecoveryPoint, seed: number): Promise<void> {
    const { bucket, keys } = this.repository;
    const token = this.tokenOf(build, seed);
    if ((await this.wordIn(`${seed}.start`)) === token) return;
    await bucket.put(this.folder + RECORD, keys.sign({ startRevision }));
    await bucket.put(this.staged(`${seed}.start`), Buffer.from(token));
  }

  async hasRun(): Promise<boolean> {
    const found = await Promise.all([RECORD, ENDED].map((name) => storedBytes(this.repository, this.folder + name)));
    return found.some((bytes) => bytes !== undefined);
  }

  /** It leaves a mark, or a request that was cancelled would go ahead when GitOps applies it again. */
  async clear(uploaded?: string): Promise<void> {
    const { bucket } = this.repository;
    if (!(await this.hasRun())) await bucket.put(this.folder + ENDED, Buffer.from('This restore has ended.\n'));
    for (const upload of await bucket.openUploads(this.staged(''))) await bucket.abort(upload);
    for await (const { Key } of bucket.list(this.staged(''))) await bucket.delete(Key);
    if (uploaded) await bucket.delete(uploadKey(this.repository, uploaded));
  }

  close(): void {
    this.repository.close();
  }

  private async wordIn(name: string): Promise<string | undefined> {
    const key = this.staged(name);
    const isWord = ((await storedBytes(this.repository, key)) ?? Infinity) <= MAX_BYTES;
    return isWord ? String(await this.repository.bucket.get(key, MAX_BYTES)) : undefined;
  }

  private staged(name: string): string {
    return `${this.folder}staged/${name}`;
  }

  private tokenOf(build: string, seed: number): string {
    return this.secret(`start ${build} ${seed}`).toString('hex');
  }

  private secret(purpose: string): Buffer {
    return this.repository.keys.derive(`${this.folder} ${purpose}`);
  }
}
