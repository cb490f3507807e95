import { type ClientRequest, type IncomingMessage, request as requestHttp } from 'node:http';
import { type RequestOptions, request as requestHttps } from 'node:https';
import { text } from 'node:stream/consumers';
import { createSecureContext, type SecureContext } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import type { Cluster, KubeConfig } from '@kubernetes/client-node';
import { causeOf } from '../api/cause.js';
import { Agents } from './agent.js';
import { KubeError } from './kube.js';

export const REQUEST_DEADLINE_MS = 8_000;
/** A request that is older is stuck, as on a webhook that is down, and says nothing about load. */
const STUCK_MS = 2_000;

export interface Request {
  method?: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | undefined>;
  body?: unknown;
  contentType?: string;
}

/**
 * HTTP to one API server. client-node supplies the address and the credentials. Its own requests are not used:
 * they have no deadline, shake hands every time, and pass through a serializer that drops fields.
 */
export class Transport {
  readonly server: string;
  private readonly cluster: Cluster;
  private readonly pending = new Set<{ sentAt: number }>();
  private agents: Agents;
  private tls?: { credentials: object; secureContext: SecureContext };

  constructor(readonly config: KubeConfig) {
    const cluster = config.getCurrentCluster();
    if (!cluster) throw new Error('the kubeconfig has no current context');
    this.server = cluster.server.replace(/\/$/, '');
    this.cluster = cluster;
    this.agents = new Agents(cluster);
  }

  async json<T>(request: Request): Promise<T> {
    const deadline = AbortSignal.timeout(REQUEST_DEADLINE_MS);
    const pending = { sentAt: performance.now() };
    this.pending.add(pending);
    try {
      const body = await text(await this.open(request, deadline, this.pending.size > 1));
      // Upstream's in-memory provider answers a deletion with nothing.
      return JSON.parse(request.method === 'DELETE' ? body || '{}' : body) as T;
    } catch (error) {
      if (error instanceof KubeError) throw error;
      // Behind a load balancer, the other pooled connections may lead to the same dead server.
      this.agents.closeIdle();
      if (deadline.aborted) throw new Error(`${this.server} did not answer within ${REQUEST_DEADLINE_MS / 1000} s`);
      // JSON.parse quotes what it choked on, which may be a Secret.
      if (error instanceof SyntaxError) throw new Error(`${this.server} did not answer in JSON`);
      throw new Error(`the request to ${this.server} failed: ${causeOf(error)}`);
    } finally {
      this.pending.delete(pending);
    }
  }

  /** How many requests are being answered just now, watches apart. */
  busyWith(): number {
    const since = performance.now() - STUCK_MS;
    return [...this.pending].filter(({ sentAt }) => sentAt > since).length;
  }

  /** Resolves with the body of a successful answer, unread. `behindOthers` says that a connection is about to fall idle. */
  async open(request: Request, signal: AbortSignal, behindOthers = false): Promise<IncomingMessage> {
    const { method = 'GET', path, query = {}, body, contentType = 'application/json' } = request;
    const url = new URL(this.server + path);
    for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);

    const json = body === undefined ? undefined : JSON.stringify(body);
    // Node does not frame the body of a DELETE by itself, and the server would act without its preconditions.
    const content = json ? { 'content-type': contentType, 'content-length': Buffer.byteLength(json) } : {};
    const options = await this.optionsFor('pooled', { accept: 'application/json', ...content });

    const start = (): Promise<IncomingMessage> => send(url, { ...options, method, signal }, json);
    const response = await (behindOthers ? this.agents.inTurn(start) : start());
    const status = response.statusCode ?? 0;
    if (status >= 200 && status < 300) return response;
    throw await refusalIn(response);
  }

  /** For a request that takes its connection over. */
  upgradeOptions(): Promise<RequestOptions> {
    return this.optionsFor('unpooled');
  }

  private async optionsFor(
    agent: 'pooled' | 'unpooled',
    headers: object = {},
  ): Promise<RequestOptions & { secureContext: SecureContext }> {
    const options: RequestOptions = { headers: { 'user-agent': 'quorate', ...headers } };
    await this.config.applyToHTTPSOptions(options);
    const { ca, cert, key, ...rest } = options;
    const credentials = { ca, cert, key };
    // Parsing them costs more than a handshake, so it is done only when a file or a plugin has renewed them.
    if (!this.tls || !isDeepStrictEqual(this.tls.credentials, credentials)) {
      this.tls = { credentials, secureContext: createSecureContext(credentials) };
      // Open connections and resumed sessions would go on under the old certificate.
      this.agents.closeIdle();
      this.agents = new Agents(this.cluster);
    }
    // Said outright, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn it off.
    return { rejectUnauthorized: true, ...rest, secureContext: this.tls.secureContext, agent: this.agents[agent] };
  }

  close(): void {
    this.agents.pooled.destroy();
  }
}

export function requestTo(url: URL, options: RequestOptions): ClientRequest {
  return (url.protocol === 'https:' ? requestHttps : requestHttp)(url, options);
}

function send(url: URL, options: RequestOptions, body: string | undefined): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    let answered = false;
    const request = requestTo(url, options).on('response', (response) => {
      answered = true;
      resolve(response);
    });
    request.on('error', (error: NodeJS.ErrnoException) => {
      // A server may close an idle connection just as it is reused. Only a read is safe to send twice.
      const stale = !answered && request.reusedSocket && error.code === 'ECONNRESET' && options.method === 'GET';
      if (stale) resolve(send(url, options, body));
      else reject(error);
    });
    // Node reports an abort only once the request has a socket, which a silent proxy never gives it.
    const abandon = (): void => reject(options.signal?.reason);
    options.signal?.addEventListener('abort', abandon);
    request.on('close', () => options.signal?.removeEventListener('abort', abandon));
    request.setNoDelay(true);
    request.end(body);
  });
}

export async function refusalIn(response: IncomingMessage): Promise<KubeError> {
  return refusal(response.statusCode ?? 0, await text(response).catch(() => ''));
}

export function refusal(status: number, body: string): KubeError {
  const { reason, message } = parseStatus(body);
  // Validation errors repeat the rejected value, which may be a password or an inline file.
  const valueless = message?.replace(/((?:Invalid|Duplicate|Unsupported) value): (?:"(?:[^"\\]|\\.)*"|.*[}\]])/g, '$1');
  return new KubeError(status, reason ?? (status === 404 ? 'NotFound' : 'Unknown'), valueless ?? `HTTP ${status}`);
}

function parseStatus(body: string): { reason?: string; message?: string } {
  try {
    const status = JSON.parse(body) ?? {};
    // Upstream's in-memory provider wraps it.
    return status.ErrStatus ?? status;
  } catch {
    return {};
  }
}
