import { once } from 'node:events';
import type { OutgoingHttpHeaders } from 'node:http';
import { type ClientHttp2Session, connect as connectHttp2, constants } from 'node:http2';
import { isIP } from 'node:net';
import { type ConnectionOptions, connect, type TLSSocket } from 'node:tls';
import type { Route } from './agent.js';
import { addressOf, connectThrough } from './proxy.js';
import type { Answer } from './refusal.js';
import { afterTicks } from './ticks.js';

/**
 * Silence is counted in ticks, which a busy process misses: its own delay is no fault of the connection's. A large fleet's
 * are longer, up to what still sends a ping before a load balancer's shortest timeout, of 30 s.
 */
const TICK_MS = { least: 2_000, most: 6_000, perConnection: 10 };
const SILENT_TICKS = { ping: 3, dead: 7 };
const HANDSHAKE = { ms: 8_000, ticks: 80 };
/** Longer than the pause between one watch and the next. */
const UNUSED_MS = 5_000;
const SUSPECT_MS = 60_000;
/** HTTP/2's own 64 KiB would be all that crosses in one round trip. */
const WINDOW_BYTES = 2 ** 20;

/**
 * The HTTP/2 connection that carries all watches on one API server, and reads while it is there. A watch can be quiet for long, and only HTTP/2 has
 * pings, which keep a load balancer from dropping the connection and show when it has.
 */
export class WatchConnection {
  private current: Promise<Watches | undefined> | undefined;
  private established: Watches | undefined;
  private suspectUntil = 0;

  constructor(
    private readonly route: Route,
    private readonly tls: ConnectionOptions,
    private readonly onDead: () => void,
  ) {}

  /** Undefined where the server speaks only HTTP/1.1, which is then remembered. */
  async get(): Promise<Watches | undefined> {
    if (this.route.server.protocol !== 'https:') return undefined;
    if (!this.current) {
      const forget = (): void => {
        if (this.current === opening) [this.current, this.established] = [undefined, undefined];
      };
      const opening = this.dial().then((socket) => {
        if (socket.alpnProtocol !== 'h2') return void socket.destroy();
        this.suspectUntil = 0;
        this.established = new Watches(this.route.server, socket, forget, this.onDead);
        return this.established;
      });
      opening.catch(forget);
      this.current = opening;
    }
    return this.current;
  }

  /** The connection, if it is open and has not lately failed a read. */
  forReads(): Pick<Watches, 'request'> | undefined {
    return performance.now() < this.suspectUntil ? undefined : this.established;
  }

  /** Its API server may answer pings, and yet have lost its etcd member. */
  suspect(): void {
    this.suspectUntil = performance.now() + SUSPECT_MS;
  }

  close(): void {
    this.current?.then((watches) => watches?.close()).catch(() => {});
  }

  private async dial(): Promise<TLSSocket> {
    const { server, proxy } = this.route;
    const { host, port } = addressOf(server);
    const socket = connect({
      ...this.tls,
      host,
      port,
      servername: this.tls.servername ?? (isIP(host) ? undefined : host),
      socket: proxy && (await connectThrough(proxy, server)),
      ALPNProtocols: ['h2', 'http/1.1'],
    }).on('error', () => {});
    const late = `${server.origin} did not finish a TLS handshake`;
    const cancel = afterTicks(HANDSHAKE.ms, HANDSHAKE.ticks, () => socket.destroy(new Error(late)));
    await once(socket, 'secureConnect').finally(cancel);
    return socket;
  }
}

let connections = 0;

class Watches {
  private readonly session: ClientHttp2Session;
  private open = 0;
  private readonly unused: NodeJS.Timeout;

  constructor(server: URL, socket: TLSSocket, onSpent: () => void, onDead: () => void) {
    const settings = { enablePush: false, initialWindowSize: WINDOW_BYTES };
    const session = connectHttp2(server.origin, { createConnection: () => socket, settings });
    this.session = session;
    // Only a request keeps the process alive.
    session.unref();
    this.unused = setTimeout(() => {
      if (this.open > 0) return;
      onSpent();
      session.destroy();
    }, UNUSED_MS).unref();

    let [heard, silent] = [socket.bytesRead, 0];
    const tickMs = (): number => Math.min(TICK_MS.most, Math.max(TICK_MS.least, connections * TICK_MS.perConnection));
    const tick = (): void => {
      ticker = setTimeout(tick, tickMs()).unref();
      [heard, silent] = [socket.bytesRead, socket.bytesRead === heard ? silent + 1 : 0];
      // After a GOAWAY no ping can be sent, and each watch ends by its own deadline.
      if (session.closed || session.destroyed) return;
      if (silent === SILENT_TICKS.ping) session.ping(() => {});
      if (silent < SILENT_TICKS.dead) return;
      onSpent();
      onDead();
      session.destroy(new Error(`${server.origin} did not answer a ping`));
    };
    let ticker = setTimeout(tick, tickMs()).unref();
    connections++;

    session.once('connect', () => session.destroyed || session.setLocalWindowSize(WINDOW_BYTES));
    session.on('error', onSpent).on('goaway', onSpent);
    session.on('close', () => {
      onSpent();
      connections--;
      clearTimeout(ticker);
      socket.destroy();
    });
  }

  /** The stream stays open until the server ends it or `signal` is aborted. */
  request(url: URL, headers: OutgoingHttpHeaders, signal: AbortSignal): Promise<Answer> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const stream = this.session.request({ ...headers, ':path': url.pathname + url.search });
      if (this.open++ === 0) this.session.ref();
      const cancel = (): void => {
        stream.close(constants.NGHTTP2_CANCEL);
        stream.destroy(signal.reason);
      };
      signal.addEventListener('abort', cancel);
      stream.on('error', reject).on('close', () => {
        signal.removeEventListener('abort', cancel);
        if (--this.open === 0) {
          this.unused.refresh();
          this.session.unref();
        }
        reject(new Error('the connection closed before the answer began'));
      });
      stream.on('response', (answered) =>
        resolve({
          statusCode: answered[':status'],
          headers: answered,
          [Symbol.asyncIterator]: () => stream[Symbol.asyncIterator](),
        }),
      );
    });
  }

  close(): void {
    this.session.destroy();
  }
}
