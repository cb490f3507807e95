import { Agent, type IncomingMessage, request as requestHttp } from 'node:http';
import { type RequestOptions, request as requestHttps, Agent as TlsAgent } from 'node:https';
import { text } from 'node:stream/consumers';
import type { KubeConfig } from '@kubernetes/client-node';
import { causeOf } from '../api/cause.js';
import { KubeError } from './kube.js';

export const REQUEST_DEADLINE_MS = 8_000;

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
  private readonly agent: Agent;

  constructor(readonly config: KubeConfig) {
    const cluster = config.getCurrentCluster();
    if (!cluster) throw new Error('the kubeconfig has no current context');
    this.server = cluster.server.replace(/\/$/, '');
    const pool = { keepAlive: true, maxFreeSockets: 8, timeout: 60_000 };
    this.agent = this.server.startsWith('https:') ? new TlsAgent(pool) : new Agent(pool);
  }

  async json<T>(request: Request): Promise<T> {
    const deadline = AbortSignal.timeout(REQUEST_DEADLINE_MS);
    try {
      return JSON.parse(await text(await this.open(request, deadline))) as T;
    } catch (error) {
      if (error instanceof KubeError) throw error;
      // Behind a load balancer, the other pooled connections may lead to the same dead server.
      for (const socket of Object.values(this.agent.freeSockets).flat()) socket?.destroy();
      if (deadline.aborted) throw new Error(`${this.server} did not answer within ${REQUEST_DEADLINE_MS / 1000} s`);
      // JSON.parse quotes what it choked on, which may be a Secret.
      if (error instanceof SyntaxError) throw new Error(`${this.server} did not answer in JSON`);
      throw new Error(`the request to ${this.server} failed: ${causeOf(error)}`);
    }
  }

  /** Resolves with the body of a successful answer, unread. */
  async open(request: Request, signal: AbortSignal): Promise<IncomingMessage> {
    const { method = 'GET', path, query = {}, body, contentType = 'application/json' } = request;
    const url = new URL(this.server + path);
    for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);

    const json = body === undefined ? undefined : JSON.stringify(body);
    // Node does not frame the body of a DELETE by itself, and the server would act without its preconditions.
    const content = json ? { 'content-type': contentType, 'content-length': Buffer.byteLength(json) } : {};
    const options: RequestOptions = {
      method,
      signal,
      headers: { accept: 'application/json', 'user-agent': 'quorate', ...content },
    };
    await this.config.applyToHTTPSOptions(options);
    if (!this.config.getCurrentCluster()?.proxyUrl) options.agent = this.agent;

    const response = await send(url, options, json);
    const status = response.statusCode ?? 0;
    if (status >= 200 && status < 300) return response;
    throw refusal(status, await text(response));
  }

  close(): void {
    this.agent.destroy();
  }
}

function send(url: URL, options: RequestOptions, body: string | undefined): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    let answered = false;
    const request = (url.protocol === 'https:' ? requestHttps : requestHttp)(url, options, (response) => {
      answered = true;
      resolve(response);
    });
    request.on('error', (error: NodeJS.ErrnoException) => {
      // A server may close an idle connection just as it is reused. Only a read is safe to send twice.
      const stale = !answered && request.reusedSocket && error.code === 'ECONNRESET' && options.method === 'GET';
      if (stale) resolve(send(url, options, body));
      else reject(error);
    });
    request.end(body);
  });
}

export function refusal(status: number, body: string): KubeError {
  const { reason, message } = parseStatus(body);
  // Validation errors repeat the rejected value, which may be a password or an inline file.
  const valueless = message?.replace(/((?:Invalid|Duplicate|Unsupported) value): (?:"(?:[^"\\]|\\.)*"|.*[}\]])/g, '$1');
  return new KubeError(status, reason ?? (status === 404 ? 'NotFound' : 'Unknown'), valueless ?? `HTTP ${status}`);
}

function parseStatus(body: string): { reason?: string; message?: string } {
  try {
    return JSON.parse(body) ?? {};
  } catch {
    return {};
  }
}
