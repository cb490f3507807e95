import { Agent, type AgentOptions } from 'node:http';
import { Agent as TlsAgent } from 'node:https';
import type { Socket } from 'node:net';
import type { Cluster } from '@kubernetes/client-node';
import { HttpProxyAgent, HttpsProxyAgent } from 'hpagent';
import { SocksProxyAgent } from 'socks-proxy-agent';

/** One idle connection lasts from one probe to the next. The others cost memory, for each cluster of a fleet. */
const IDLE_MS = { first: 60_000, others: 15_000 };
const TURN_MS = 40;

/** The connections to one API server. */
export class Agents {
  readonly pooled: Agent;
  /** A pooled connection may lead to a dead server, and a tunnel would never give it back. */
  readonly unpooled: Agent;
  private readonly waiting = new Set<() => void>();

  constructor(cluster: Cluster) {
    this.unpooled = agentFor(cluster, { timeout: IDLE_MS.first });
    this.pooled = agentFor(cluster, { timeout: IDLE_MS.first, keepAlive: true }).on('free', (socket: Socket) => {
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
        clearTimeout(impatience);
        this.waiting.delete(go);
        resolve(start());
      };
      const impatience = setTimeout(go, TURN_MS);
      this.waiting.add(go);
    });
  }

  closeIdle(): void {
    for (const socket of this.idle()) socket.destroy();
  }

  private idle(): Socket[] {
    return Object.values(this.pooled.freeSockets).flatMap((sockets) => sockets ?? []);
  }
}

/** Connects through the kubeconfig's `proxy-url`, if it has one. */
function agentFor({ server, proxyUrl }: Cluster, options: AgentOptions): Agent {
  const secure = server.startsWith('https:');
  if (!proxyUrl) return secure ? new TlsAgent(options) : new Agent(options);
  // The URL may hold a password, so no error quotes it.
  if (!/^(https?|socks5h?):\/\//.test(proxyUrl) || !URL.canParse(proxyUrl))
    throw new Error(`the proxy-url for ${server} must be an http, https or socks5 URL`);
  // As with kubectl, it is the proxy that resolves the server's name.
  if (proxyUrl.startsWith('socks')) return new SocksProxyAgent(proxyUrl.replace(/^socks5:/, 'socks5h:'), options);
  return new (secure ? HttpsProxyAgent : HttpProxyAgent)({ ...options, proxy: proxyUrl });
}
