import { Agent, type AgentOptions, type RequestOptions } from 'node:http';
import { Agent as TlsAgent } from 'node:https';
import type { Socket } from 'node:net';
import { type ConnectionOptions, connect } from 'node:tls';
import { connectThrough } from './proxy.js';

/** One idle connection lasts from one probe to the next. The others cost memory, for each cluster of a fleet. */
const IDLE_MS = { first: 60_000, others: 15_000 };
const TURN_MS = 40;

type Connected = (error: unknown, socket?: Socket) => void;

export interface Route {
  server: URL;
  proxy: URL | undefined;
}

/** The HTTP/1.1 connections to one API server. */
export class Agents {
  readonly pooled: Agent;
  /** A pooled connection may lead to a dead server, and a tunnel would never give it back. */
  readonly unpooled: Agent;
  private readonly waiting = new Set<() => void>();
  private readonly freedAt = new WeakMap<Socket, number>();
  private lastFreedAt = -Infinity;

  constructor(route: Route) {
    this.unpooled = agentFor(route, { timeout: IDLE_MS.first });
    this.pooled = agentFor(route, { timeout: IDLE_MS.first, keepAlive: true }).on('free', (socket: Socket) => {
      this.lastFreedAt = performance.now();
      this.freedAt.set(socket, this.lastFreedAt);
      if (this.idle().length > 1) socket.setTimeout(Math.min(socket.timeout ?? Infinity, IDLE_MS.others));
      const [next] = this.waiting;
      next?.();
    });
  }

  /** Starts a request as soon as a connection is idle, or once waiting for one has cost more than a handshake would. */
  inTurn<T>(start: () => Promise<T>): Promise<T> {
    if (this.idle().length > 0) return start();
    return new Promise((resolve) => {
      const go = (): void => {
        clearTimeout(timeout);
        this.waiting.delete(go);
        resolve(start());
      };
      const timeout = setTimeout(go, TURN_MS);
      this.waiting.add(go);
    });
  }

  /** For how long the connection that the next request would take has been idle; undefined if it would open one. */
  idleMs(): number | undefined {
    const next = this.idle().at(-1);
    return next && performance.now() - (this.freedAt.get(next) ?? 0);
  }

  /** Whether any connection has finished an answer since this `performance.now()`. */
  answeredSince(time: number): boolean {
    return this.lastFreedAt > time;
  }

  /** Spares those that have answered since `suspectAt`: they lead to a live server, which a new one might not. */
  closeIdle(suspectAt = Infinity): void {
    for (const socket of this.idle()) if ((this.freedAt.get(socket) ?? 0) < suspectAt) socket.destroy();
  }

  private idle(): Socket[] {
    return Object.values(this.pooled.freeSockets).flatMap(
      (sockets) => sockets?.filter(({ destroyed }) => !destroyed) ?? [],
    );
  }
}

export function agentFor({ server, proxy }: Route, options: AgentOptions = {}): Agent {
  const secure = server.protocol === 'https:';
  const agent = secure ? new TlsAgent(options) : new Agent(options);
  if (!proxy) return agent;
  return Object.assign(agent, {
    createConnection(request: RequestOptions & ConnectionOptions, done: Connected): void {
      connectThrough(proxy, server)
        .then((socket) => (secure ? connect({ ...request, socket }) : socket))
        .then((socket) => done(null, socket), done);
    },
  });
}
