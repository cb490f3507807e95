import { once, setMaxListeners } from 'node:events';
import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import { type ConnectionOptions, createSecureContext } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import { causeOf } from '../../api/cause.js';
import type { Access } from './access.js';
import { Agents, type Route } from './agent.js';
import { hedged } from './hedge.js';
import { KubeError } from './kube.js';
import { LARGEST_OBJECT, Meter, TooLarge } from './limits.js';
import { Credentials, type Login } from './login/credentials.js';
import { proxyFor } from './proxy.js';
import { type Answer, refusalIn } from './refusal.js';
import { send } from './send.js';
import { Throttle } from './throttle.js';
import { afterTicks } from './ticks.js';
import { GO_TRUST } from './trust.js';
import { WatchConnection } from './watch-connection.js';

export const REQUEST_DEADLINE_MS = 8_000;
export const DEADLINE_TICKS = 80;
/** A request that is older is stuck, as on a webhook that is down, and says nothing about load. */
const STUCK_MS = 2_000;
const SLOW_MS = 1_000;
/** How long a throttled request may wait for its turn. A worker's has to leave time for the answer. */
const THROTTLE_TIMEOUT_MS = { command: 120_000, worker: REQUEST_DEADLINE_MS - 3_000 };
/** As in client-go. */
const MAX_RETRIES = 10;
/** Without pings, a dead connection shows only when its watch fails to end in time. */
const UNPINGED_WATCH_SECONDS = 15;
const SHARED_SUSPECT_AFTER_MS = 2_000;
const HEADERS = { 'user-agent': 'quorate', accept: 'application/json' };

export interface Request {
  method?: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | undefined>;
  body?: unknown;
  contentType?: string;
  /** A 429 goes straight to the caller. */
  takes429?: boolean;
}

/** The connections that were opened under one set of certificates. */
interface Connections {
  certificates: Login['tls'];
  tls: Pick<ConnectionOptions, 'secureContext' | 'rejectUnauthorized' | 'servername'>;
  agents: Agents;
  watches: WatchConnection;
}

/** A request has passed its deadline. */
export class NoAnswer extends Error {}

class Closed extends Error {
  constructor(server: string) {
    super(`the connection to ${server} was closed`);
  }
}

/** HTTP to one API server, with deadlines, logins and throttling. */
export class Transport {
  readonly server: string;
  /**
   * A command waits for a login or a throttling server. A worker's change depends on fresh reads, so it goes out within
   * the deadline or not at all.
   */
  serves: keyof typeof THROTTLE_TIMEOUT_MS = 'worker';
  private readonly route: Route;
  private readonly credentials: Credentials;
  private readonly throttle = new Throttle();
  private readonly pending = new Set<{ sentAt: number; isRead: boolean }>();
  /** When the latest request that had a prompt answer was sent. */
  private promptAt = -Infinity;
  /** One for each request and watch that has not ended, whether it is on the wire or waits for its turn. */
  private readonly stops = new Set<AbortController>();
  private closed = false;
  private connections: Connections | undefined;

  constructor(readonly access: Access) {
    this.server = access.cluster.server.replace(/\/$/, '');
    const server = new URL(this.server);
    this.route = { server, proxy: proxyFor(server, access.cluster['proxy-url']) };
    this.credentials = new Credentials(access);
  }

  async json<T>(request: Request, meter = new Meter(`the answer from ${this.server}`, LARGEST_OBJECT)): Promise<T> {
    const pending = { sentAt: performance.now(), isRead: (request.method ?? 'GET') === 'GET' };
    const stop = new AbortController();
    // Each attempt at a read listens to it.
    setMaxListeners(0, stop.signal);
    const attempt = async (login: Login, leftMs: number): Promise<T> => {
      let isLate = false;
      // A write has to be sent while its reads are fresh, however busy this process is.
      const cancel = afterTicks(leftMs, pending.isRead ? DEADLINE_TICKS : 1, () => {
        isLate = true;
        stop.abort();
      });
      try {
        const answer = await this.sendShared(request, login, stop.signal);
        const body = (await meter.read(answer)).toString();
        if (performance.now() < pending.sentAt + SLOW_MS) this.promptAt = Math.max(this.promptAt, pending.sentAt);
        // Upstream's in-memory provider answers a deletion with nothing.
        return JSON.parse(request.method === 'DELETE' ? body || '{}' : body) as T;
      } catch (error) {
        throw this.failure(error, isLate, pending.sentAt);
      } finally {
        cancel();
      }
    };
    this.pending.add(pending);
    this.stops.add(stop);
    try {
      return await this.retrying(request, attempt, stop.signal);
    } catch (error) {
      throw stop.signal.reason instanceof Closed ? stop.signal.reason : error;
    } finally {
      this.pending.delete(pending);
      this.stops.delete(stop);
    }
  }

  /** Opens the watches' connection, so that the list before a watch needs no other. That list reports any failure. */
  async expectWatch(): Promise<void> {
    if (this.closed) return;
    const opening = this.credentials
      .current()
      .then((login) => (this.closed ? undefined : this.connectionsFor(login).watches.get()));
    await Promise.race([opening.catch(() => {}), once(AbortSignal.timeout(SHARED_SUSPECT_AFTER_MS), 'abort')]);
  }

  /** How many requests are being answered just now, watches apart. */
  busyWith(): number {
    const since = performance.now() - STUCK_MS;
    return [...this.pending].filter(({ sentAt }) => sentAt > since).length;
  }

  /** A read is late, and no later request shows that it alone is stuck. */
  isSlow(): boolean {
    const since = performance.now() - SLOW_MS;
    return [...this.pending].some(({ sentAt, isRead }) => isRead && this.promptAt < sentAt && sentAt < since);
  }

  /** Resolves with the body of a successful answer, unread. */
  open(request: Request, signal: AbortSignal): Promise<IncomingMessage> {
    return this.retrying(request, (login) => this.sendPooled(request, login, signal).then(successful), signal);
  }

  /** The body of a watch, which the server is asked to end within `seconds`. `what` names it in an error. */
  async *watch(
    request: Request,
    { what, seconds, signal }: { what: string; seconds: number; signal: AbortSignal },
  ): AsyncGenerator<Buffer> {
    const stop = new AbortController();
    const abort = (): void => stop.abort();
    let cancel: (() => void) | undefined;
    const attempt = async (login: Login): Promise<Answer> => {
      const pinged = await this.connectionsFor(login).watches.get();
      const lasts = pinged ? seconds : Math.min(seconds, UNPINGED_WATCH_SECONDS);
      const timed = { ...request, query: { ...request.query, timeoutSeconds: String(lasts) } };
      cancel?.();
      cancel = afterTicks(lasts * 1000, 1, () => {
        cancel = afterTicks(REQUEST_DEADLINE_MS, DEADLINE_TICKS, abort);
      });
      if (!pinged) return successful(await this.sendPooled(timed, login, stop.signal));
      return successful(await pinged.request(this.urlOf(timed), { ...HEADERS, ...login.headers }, stop.signal));
    };
    signal.addEventListener('abort', abort);
    this.stops.add(stop);
    try {
      signal.throwIfAborted();
      // Its owner would go on from watch to watch, and never pick up the kubeconfig that has replaced this one.
      if (this.closed) throw new Closed(this.server);
      yield* await this.retrying(request, attempt, stop.signal);
      stop.signal.throwIfAborted();
    } catch (error) {
      if (stop.signal.reason instanceof Closed) throw stop.signal.reason;
      throw stop.signal.aborted && !signal.aborted ? new Error(`${what} fell silent`) : error;
    } finally {
      cancel?.();
      signal.removeEventListener('abort', abort);
      this.stops.delete(stop);
      abort();
    }
  }

  /** For a request that takes its connection over. */
  upgrade<T>(path: string, open: (url: URL, options: RequestOptions) => Promise<T>): Promise<T> {
    return this.retrying({ path }, (login) => {
      const { tls, agents } = this.connectionsFor(login);
      const headers = { 'user-agent': HEADERS['user-agent'], ...login.headers };
      return open(this.urlOf({ path }), { ...tls, headers, agent: agents.unpooled });
    });
  }

  /** Fails the requests and watches that are under way, so that none of them is sent later. */
  close(): void {
    this.closed = true;
    for (const stop of this.stops) stop.abort(new Closed(this.server));
    this.connections?.agents.pooled.destroy();
    this.connections?.watches.close();
    this.credentials.close();
  }

  /** Logs in and makes the attempt. It makes another with renewed credentials, or when the server says to come back. */
  private async retrying<T>(
    { method = 'GET', path, takes429 }: Request,
    attempt: (login: Login, leftMs: number) => Promise<T>,
    signal?: AbortSignal,
  ): Promise<T> {
    const { serves } = this;
    const key = `${method} ${path}`;
    let began = Date.now();
    let unauthorized: { login: Login; refusal: KubeError } | undefined;
    for (let retries = 0; ; retries++) {
      await this.throttle.wait(key, began + THROTTLE_TIMEOUT_MS[serves], signal);
      const askedAt = Date.now();
      const login = await this.credentials.current();
      if (unauthorized && isDeepStrictEqual(login, unauthorized.login)) throw unauthorized.refusal;
      if (serves === 'command' || method === 'GET') began += Date.now() - askedAt;
      const leftMs = REQUEST_DEADLINE_MS - (serves === 'command' ? 0 : Math.max(0, Date.now() - began));
      if (leftMs <= 0)
        throw unauthorized?.refusal ?? new Error(`the login to ${this.server} ended too late for this request`);
      try {
        return await attempt(login, leftMs);
      } catch (error) {
        if (!(error instanceof KubeError)) throw error;
        if (error.status === 401) {
          if (unauthorized) throw error;
          this.credentials.drop(login);
          unauthorized = { login, refusal: error };
          continue;
        }
        if (error.retryAfterMs === undefined || takes429) throw error;
        this.throttle.note(key, error);
        // A write that was answered with 5xx may have been carried out.
        if (retries >= MAX_RETRIES || (error.status !== 429 && method !== 'GET')) throw error;
      }
    }
  }

  /** A read takes the watches' connection, so that an idle cluster needs no other. A write is not safe to send twice. */
  private async sendShared(request: Request, login: Login, signal: AbortSignal): Promise<Answer> {
    const { watches } = this.connectionsFor(login);
    let shared = (request.method ?? 'GET') === 'GET' ? watches.forReads() : undefined;
    if (!shared) return successful(await this.sendPooled(request, login, signal, this.pending.size > 1));
    const attempt = async (own: AbortSignal): Promise<Answer> => {
      if (!shared) return this.sendPooled(request, login, own, true);
      const answer = await shared.request(this.urlOf(request), { ...HEADERS, ...login.headers }, own);
      if ((answer.statusCode ?? 0) >= 500) watches.suspect();
      return answer;
    };
    const abandonConnection = (): void => {
      watches.suspect();
      shared = undefined;
    };
    return successful(await hedged(attempt, { signal, afterMs: SHARED_SUSPECT_AFTER_MS, abandonConnection }));
  }

  /** `behindOthers` says that a connection is about to fall idle. */
  private async sendPooled(
    request: Request,
    login: Login,
    signal: AbortSignal,
    behindOthers = false,
  ): Promise<IncomingMessage> {
    const { method = 'GET', contentType = 'application/json' } = request;
    const body = request.body === undefined ? undefined : Buffer.from(JSON.stringify(request.body));
    // Node does not frame the body of a DELETE by itself, and the server would act without its preconditions.
    const content = body && { 'content-type': contentType, 'content-length': body.length };
    const headers: OutgoingHttpHeaders = { ...HEADERS, ...content, ...login.headers };
    const { tls, agents } = this.connectionsFor(login);
    const start = (): Promise<IncomingMessage> =>
      send(agents, this.urlOf(request), { ...tls, method, headers, signal }, body);
    return behindOthers ? agents.inTurn(start) : start();
  }

  private failure(error: unknown, isLate: boolean, sentAt: number): Error {
    if (error instanceof KubeError || error instanceof TooLarge) return error;
    // Behind a load balancer, the other pooled connections may lead to the same dead server.
    this.connections?.agents.closeIdle(sentAt);
    if (isLate) return new NoAnswer(`${this.server} did not answer within ${REQUEST_DEADLINE_MS / 1000} s`);
    // JSON.parse quotes what it choked on, which may be a Secret.
    if (error instanceof SyntaxError) return new Error(`${this.server} did not answer in JSON`);
    return new Error(`the request to ${this.server} failed: ${causeOf(error)}`);
  }

  private urlOf({ path, query = {} }: Request): URL {
    const url = new URL(this.server + path);
    for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
    return url;
  }

  /** Parsing certificates costs more than a handshake, so it is done only when a file or a plugin has renewed them. */
  private connectionsFor({ tls: certificates }: Login): Connections {
    if (this.connections && isDeepStrictEqual(this.connections.certificates, certificates)) return this.connections;
    const { cluster } = this.access;
    const tls = {
      secureContext: createSecureContext({ ...certificates, ...GO_TRUST }),
      // Set explicitly, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn it off.
      rejectUnauthorized: !cluster['insecure-skip-tls-verify'],
      ...(cluster['tls-server-name'] && { servername: cluster['tls-server-name'] }),
    };
    // Open connections and resumed sessions would go on under the old certificate.
    this.connections?.agents.closeIdle();
    const agents = new Agents(this.route);
    const watches = new WatchConnection(this.route, tls, () => agents.closeIdle());
    this.connections = { certificates, tls, agents, watches };
    return this.connections;
  }
}

async function successful<A extends Answer>(answer: A): Promise<A> {
  const { statusCode = 0 } = answer;
  if (statusCode >= 200 && statusCode < 300) return answer;
  throw await refusalIn(answer);
}
