import type { ClientHttp2Session, IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http2';
import type { Duplex } from 'node:stream';
import { hedged } from '../kube/hedge.js';
import { mebibytes, TooLarge } from '../kube/limits.js';
import { type Deadline, withDeadline } from './deadline.js';
import { type Link, linkOver } from './link.js';

/** A probed member keeps its connection until the next probe, which a busy process makes late. Any other connection costs memory, for each cluster of a fleet. */
const IDLE_MS = { probed: 300_000, others: 15_000 };
/** A member answers in milliseconds. This leaves most of the deadline for a new connection. */
const SUSPECT_AFTER_MS = 1_500;

/** A load balancer cuts a silent connection after as little as 30 s, and etcd allows a ping every 5 s. */
const PING_MS = 10_000;

export interface Exchange extends Deadline {
  headers: OutgoingHttpHeaders;
  body?: Uint8Array;
  /** The most that the answer may hold. */
  maxBytes: number;
}

export interface Reply {
  /** With the trailers. */
  headers: IncomingHttpHeaders;
  body: Buffer;
  /** The same for all answers on one connection, which come from one run of the member's process. */
  connection: object;
}

interface Connection {
  session: Promise<ClientHttp2Session>;
  established?: Link;
  users: number;
  idle?: NodeJS.Timeout;
}

/** One HTTP/2 connection, made when it is needed and dropped when it breaks, falls silent or lies idle. */
export class Channel {
  private current: Connection | undefined;
  private keptUntil = 0;

  constructor(
    private readonly authority: string,
    private readonly dial: () => Promise<Duplex>,
  ) {}

  usedAgain(byNextProbe: boolean): this {
    if (byNextProbe) this.keptUntil = performance.now() + IDLE_MS.probed;
    return this;
  }

  exchange(exchange: Exchange): Promise<Reply> {
    return withDeadline(this.authority, exchange, (deadline) => {
      const reused = this.current?.established ? this.current : undefined;
      if (!reused || !exchange.repeatable) return this.attempt(exchange, deadline);
      // The API server that carried the connection may have gone since its last use, or a load balancer dropped it.
      return hedged((signal) => this.attempt(exchange, signal), {
        signal: deadline,
        afterMs: SUSPECT_AFTER_MS,
        abandonConnection: () => this.retire(reused),
      });
    });
  }

  /** Gives up its connection, if that is open and idle. The caller closes it. */
  take(): Link | undefined {
    const connection = this.current;
    if (!connection?.established || connection.users > 0) return undefined;
    clearTimeout(connection.idle);
    this.current = undefined;
    return connection.established;
  }

  /** Exchanges that are under way finish first. */
  close(): void {
    if (this.current) this.retire(this.current);
  }

  private async attempt(exchange: Exchange, deadline: AbortSignal): Promise<Reply> {
    this.current ??= this.open();
    const connection = this.current;
    connection.users++;
    clearTimeout(connection.idle);
    try {
      return await new Promise<Reply>((resolve, reject) => {
        deadline.addEventListener('abort', () => reject(deadline.reason));
        connection.session.then((session) => send(session, exchange, deadline)).then(resolve, reject);
      });
    } catch (error) {
      // A slow dial goes on, under its own deadline, and serves the next exchange.
      if (connection.established) this.retire(connection);
      throw error;
    } finally {
      if (--connection.users === 0) {
        const idleMs = Math.max(IDLE_MS.others, Math.ceil(this.keptUntil - performance.now()));
        if (this.current === connection) connection.idle = setTimeout(() => this.retire(connection), idleMs).unref();
        else this.retire(connection);
      }
    }
  }

  private open(): Connection {
    const retire = (): void => this.retire(connection);
    const session = this.dial().then((socket) => {
      connection.established = linkOver(socket, this.authority);
      return connection.established.session.on('error', retire).on('goaway', retire).on('close', retire);
    });
    session.catch(retire);
    const connection: Connection = { session, users: 0 };
    return connection;
  }

  private retire(connection: Connection): void {
    if (this.current === connection) this.current = undefined;
    clearTimeout(connection.idle);
    if (connection.users === 0) connection.session.then((session) => session.destroy()).catch(() => {});
  }
}

function send(
  session: ClientHttp2Session,
  { headers, body, maxBytes }: Exchange,
  deadline: AbortSignal,
): Promise<Reply> {
  // A change whose caller has given up must not be sent late.
  deadline.throwIfAborted();
  return new Promise((resolve, reject) => {
    const stream = session.request(headers, { endStream: !body });
    const pinging = setInterval(() => session.destroyed || session.ping(() => {}), PING_MS);
    stream.once('close', () => clearInterval(pinging));
    const answered: IncomingHttpHeaders = {};
    const chunks: Buffer[] = [];
    let length = 0;
    stream.on('response', (more) => Object.assign(answered, more));
    stream.on('trailers', (more) => Object.assign(answered, more));
    stream.on('data', (chunk: Buffer) => {
      chunks.push(chunk);
      length += chunk.length;
      if (length > maxBytes) stream.destroy(new TooLarge(`etcd's answer is larger than ${mebibytes(maxBytes)}`));
    });
    stream.on('error', reject);
    stream.on('close', () => {
      if (stream.rstCode === 0 && answered[':status'])
        resolve({ headers: answered, body: Buffer.concat(chunks), connection: session });
      else reject(new Error('the connection closed before the answer was complete'));
    });
    if (body) stream.end(body);
  });
}
