import { type ClientRequest, type IncomingMessage, request as requestHttp } from 'node:http';
import { type RequestOptions, request as requestHttps } from 'node:https';
import type { Agents } from './agent.js';
import { hedged } from './hedge.js';

/** No load balancer drops a connection this soon after its last answer. */
const RECENT_MS = 2_000;
/** A connection in steady use is given longer, since silence there more often means a busy server. */
const SUSPECT_AFTER_MS = { idle: 2_000, recent: 4_000 };

type Options = RequestOptions & { signal: AbortSignal };

/** One HTTP/1.1 request on a pooled connection, which a load balancer may have dropped without telling either end. */
export function send(agents: Agents, url: URL, options: Options, body?: Buffer): Promise<IncomingMessage> {
  const attempt = (signal: AbortSignal): Promise<IncomingMessage> =>
    sendOnce(url, { ...options, agent: agents.pooled, signal }, body);
  const { method, signal } = options;
  const idleMs = agents.idleMs();
  const isStale = idleMs !== undefined && idleMs > RECENT_MS;
  const sentAt = performance.now();
  if (method === 'GET')
    return hedged(attempt, {
      signal,
      afterMs: SUSPECT_AFTER_MS[isStale ? 'idle' : 'recent'],
      abandonConnection: () => agents.closeIdle(sentAt),
      // Of several new connections, some may have been given to an API server that has lost its etcd member.
      mayDoBetter: () => idleMs !== undefined || agents.answeredSince(sentAt),
    });
  // Only a read is safe to send twice, so a write takes no suspect connection.
  if (isStale) agents.closeIdle();
  return attempt(signal);
}

export function requestTo(url: URL, options: RequestOptions): ClientRequest {
  return (url.protocol === 'https:' ? requestHttps : requestHttp)(url, options);
}

function sendOnce(url: URL, options: Options, body: Buffer | undefined): Promise<IncomingMessage> {
  const { signal } = options;
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const request = requestTo(url, options).on('response', resolve).on('error', reject);
    // Node reports an abort only once the request has a socket, which a silent proxy never gives it.
    const abandon = (): void => reject(signal.reason);
    signal.addEventListener('abort', abandon);
    request.on('close', () => signal.removeEventListener('abort', abandon));
    request.setNoDelay(true);
    request.end(body);
  });
}
