import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { type Agent, type IncomingMessage, request as requestHttp } from 'node:http';
import { request as requestHttps } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { AwsV4Signer } from 'aws4fetch';
import { causeOf } from '../../api/cause.js';
import { agentFor } from '../kube/agent.js';
import { Meter } from '../kube/limits.js';
import { proxyFor } from '../kube/proxy.js';
import { GO_TRUST } from '../kube/trust.js';
import { documentIn, type ObjectInfo, type Page, refusalOf, StoreError, type Upload } from './answers.js';

const SILENCE_MS = 60_000;
const RETRY = { attempts: 3, pauseMs: 300 };
/** S3 takes 10,000 parts, and none but the last under 5 MiB. */
const PART_BYTES = 8 * 2 ** 20;
const LIMITS = { documentBytes: 8 * 2 ** 20, pages: 10_000 };

export interface StoreAccess {
  endpoint: URL;
  bucket: string;
  region: string;
  accessKeyId: string;
  secretAccessKey: string;
  ca?: string;
}

interface Request {
  /** What it does, for a person. */
  what: string;
  method: 'GET' | 'PUT' | 'POST' | 'DELETE';
  key?: string;
  query?: Record<string, string | undefined>;
  body?: Uint8Array;
}

/** One bucket of an S3-compatible store, addressed by path. It follows no redirect, and no error quotes the store's words. */
export class Bucket {
  private readonly agent: Agent;
  private readonly signingKeys = new Map<string, ArrayBuffer>();

  constructor(
    readonly access: StoreAccess,
    private readonly signal?: AbortSignal,
    private readonly silenceMs = SILENCE_MS,
  ) {
    const route = { server: access.endpoint, proxy: proxyFor(access.endpoint) };
    this.agent = agentFor(route, { keepAlive: true, timeout: 5_000 });
  }

  async put(key: string, body: Uint8Array): Promise<void> {
    await this.document({ what: 'an upload', method: 'PUT', key, body });
  }

  /** Holds one part in memory at a time. After a failure its upload may be left open. */
  async upload(key: string, source: AsyncIterable<Uint8Array>): Promise<void> {
    const what = 'an upload';
    const part = Buffer.allocUnsafe(PART_BYTES);
    const parts: string[] = [];
    let uploadId: string | undefined;
    let filled = 0;
    const sendPart = async (): Promise<void> => {
      uploadId ??= (await this.document({ what, method: 'POST', key, query: { uploads: '' } })).UploadId;
      if (!uploadId) throw new StoreError('the store began an upload without an ID');
      const query = { partNumber: String(parts.length + 1), uploadId };
      const answer = await this.send({ what, method: 'PUT', key, query, body: part.subarray(0, filled) });
      answer.resume();
      parts.push(`<Part><PartNumber>${query.partNumber}</PartNumber><ETag>${answer.headers.etag}</ETag></Part>`);
      filled = 0;
    };
    for await (const chunk of source)
      for (let at = 0; at < chunk.length; ) {
        if (filled === PART_BYTES) await sendPart();
        const piece = chunk.subarray(at, at + PART_BYTES - filled);
        part.set(piece, filled);
        [at, filled] = [at + piece.length, filled + piece.length];
      }
    if (parts.length === 0) return this.put(key, part.subarray(0, filled));
    await sendPart();
    const body = Buffer.from(`<CompleteMultipartUpload>${parts.join('')}</CompleteMultipartUpload>`);
    await this.document({ what, method: 'POST', key, query: { uploadId }, body });
  }

  async *download(key: string): AsyncGenerator<Buffer> {
    const what = 'a download';
    yield* this.bodyOf(await this.send({ what, method: 'GET', key }), what);
  }

  get(key: string, maxBytes: number): Promise<Buffer> {
    return new Meter(key, maxBytes).read(this.download(key));
  }

  async delete(key: string): Promise<void> {
    await this.document({ what: 'a deletion', method: 'DELETE', key });
  }

  /** In the order of their keys. */
  async *list(prefix: string): AsyncGenerator<ObjectInfo> {
    for await (const page of this.pages({ prefix })) yield* page.Contents;
  }

  /** The names that follow the prefix, up to the next slash. */
  async folders(prefix: string): Promise<string[]> {
    const names = new Set<string>();
    for await (const page of this.pages({ prefix, delimiter: '/' }))
      for (const { Prefix } of page.CommonPrefixes) names.add(Prefix.slice(prefix.length, -1));
    return [...names];
  }

  /** The first thousand. */
  async openUploads(prefix: string): Promise<Upload[]> {
    return (await this.document({ what: 'a list of uploads', method: 'GET', query: { uploads: '', prefix } })).Upload;
  }

  async abort({ Key: key, UploadId: uploadId }: Upload): Promise<void> {
    await this.document({ what: 'the end of an upload', method: 'DELETE', key, query: { uploadId } });
  }

  /** Lets whoever has the URL do this one thing for a while, without the credentials. */
  async presign(method: 'GET' | 'PUT', key: string, lifeMs: number): Promise<string> {
    const { endpoint: _, bucket: __, ca: ___, ...identity } = this.access;
    const url = this.urlOf(key, { 'X-Amz-Expires': String(lifeMs / 1000) }).href;
    return (await new AwsV4Signer({ ...identity, method, url, service: 's3', signQuery: true }).sign()).url.href;
  }

  close(): void {
    this.agent.destroy();
  }

  private async *pages(query: Request['query']): AsyncGenerator<Page> {
    let token: string | undefined;
    for (let count = 0; count < LIMITS.pages; count++) {
      const listing = { ...query, 'list-type': '2', 'continuation-token': token };
      const page = await this.document({ what: 'a list', method: 'GET', query: listing });
      // A web server's front page must not pass for an empty bucket.
      if (page.root !== 'ListBucketResult') throw new StoreError(`${this.access.endpoint.host} is no S3 endpoint`);
      yield page;
      if (page.IsTruncated !== 'true') return;
      token = page.NextContinuationToken;
      if (!token) throw new StoreError('the store cut a list short');
    }
    throw new StoreError(`a list has more than ${LIMITS.pages} pages`);
  }

  private async document(request: Request): Promise<Page> {
    const page = await this.parsed(await this.send(request), request.what);
    // The end of an upload can fail after its status has been sent.
    if (page.root === 'Error') throw refusalOf(200, page, request.what, this.access.bucket);
    return page;
  }

  private async parsed(answer: IncomingMessage, what: string): Promise<Page> {
    return documentIn(await new Meter("the store's answer", LIMITS.documentBytes).read(this.bodyOf(answer, what)));
  }

  private async *bodyOf(answer: IncomingMessage, what: string): AsyncGenerator<Buffer> {
    try {
      yield* answer;
    } catch (error) {
      this.signal?.throwIfAborted();
      throw error instanceof StoreError ? error : new StoreError(`the store broke off ${what}: ${causeOf(error)}`);
    }
  }

  private async send(request: Request): Promise<IncomingMessage> {
    for (let attempt = 1; ; attempt++) {
      try {
        const answer = await this.attempt(request);
        const status = answer.statusCode ?? 0;
        if (status < 300) return answer;
        throw refusalOf(status, await this.parsed(answer, request.what), request.what, this.access.bucket);
      } catch (error) {
        this.signal?.throwIfAborted();
        const failure =
          error instanceof StoreError ? error : new StoreError(`the store is unreachable: ${causeOf(error)}`, true);
        if (!failure.transient || attempt === RETRY.attempts) throw failure;
        await sleep(RETRY.pauseMs * attempt);
      }
    }
  }

  private urlOf(key: string | undefined, query: Request['query'] = {}): URL {
    const url = new URL(this.access.endpoint);
    url.pathname = [this.access.bucket, ...(key?.split('/') ?? [])].map(encodeURIComponent).join('/');
    url.search = Object.entries(query)
      .flatMap(([name, value]) => (value === undefined ? [] : `${name}=${encodeURIComponent(value)}`))
      .join('&');
    return url;
  }

  private async attempt({ what, method, key, query, body }: Request): Promise<IncomingMessage> {
    const { endpoint: _, bucket: __, ca, ...identity } = this.access;
    const url = this.urlOf(key, query);
    const digest = (algorithm: string): Buffer =>
      createHash(algorithm)
        .update(body ?? '')
        .digest();
    const headers = {
      'x-amz-content-sha256': digest('sha256').toString('hex'),
      // A bucket with Object Lock takes no upload without it.
      ...(method === 'PUT' && { 'content-md5': digest('md5').toString('base64') }),
    };
    const signing = { ...identity, method, url: url.href, headers, service: 's3', cache: this.signingKeys };
    const signed = await new AwsV4Signer(signing).sign();
    const sent = (url.protocol === 'https:' ? requestHttps : requestHttp)(url, {
      ...GO_TRUST,
      method,
      headers: { ...Object.fromEntries(signed.headers), ...(body && { 'content-length': body.length }) },
      agent: this.agent,
      ca,
      signal: this.signal,
      timeout: this.silenceMs,
    });
    let answer: IncomingMessage | undefined;
    sent.on('error', () => {});
    sent.on('timeout', () => {
      (answer ?? sent).destroy(new StoreError(`the store was silent for ${this.silenceMs / 1000} s during ${what}`));
    });
    [answer] = (await once(sent.end(body), 'response')) as [IncomingMessage];
    return answer.on('error', () => {});
  }
}
