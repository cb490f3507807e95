import { once } from 'node:events';
import { Agent, get } from 'node:https';
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { splice } from '../network.js';

/** A machine that is leaving gets connections only while no other is ready. */
export type BackendState = 'serving' | 'leaving';

const CHECK_MS = { ready: 1_000, unready: 250, deadline: 3_000 };
const FAILURES_TO_DROP = 2;
const CONNECT_DEADLINE_MS = 1_000;
/** A connection to a dropped backend is cut at the first pause after an answer, or else when time is up. */
const CUT_MS = { pause: 100, latest: 2_000 };

interface Backend {
  address: string;
  backendState: BackendState;
  ready: boolean;
  pickedAt: number;
  connections: Set<Connection>;
}

interface Connection {
  /** When the backend last sent something; infinite while the client was the last to send. */
  answeredAt: number;
  unwantedSince?: number;
  cut(): void;
}

/** Gives TCP connections in turn to the API servers that are ready. */
export class Balancer {
  private readonly backends = new Map<string, Backend>();
  // The check sends nothing secret, and the hub has no CA to verify with.
  private readonly agent = new Agent({ keepAlive: true, rejectUnauthorized: false });

  constructor(private readonly port: number) {}

  /** Call several times a second, with the duties by address. */
  update(backendStates: Map<string, BackendState>): void {
    for (const [address, backend] of this.backends) {
      if (backendStates.has(address)) continue;
      this.backends.delete(address);
      for (const connection of backend.connections) connection.cut();
    }
    for (const [address, backendState] of backendStates) {
      const known = this.backends.get(address);
      if (known) known.backendState = backendState;
      else void this.follow({ address, backendState, ready: false, pickedAt: 0, connections: new Set() });
    }
    this.cutUnwanted();
  }

  async accept(client: Socket): Promise<void> {
    client.on('error', () => client.destroy());
    for (const backend of this.bestFirst()) {
      backend.pickedAt = performance.now();
      const server = connect(this.port, backend.address);
      try {
        await once(server, 'connect', { signal: AbortSignal.timeout(CONNECT_DEADLINE_MS) });
      } catch {
        server.destroy();
        continue;
      }
      if (client.destroyed) server.destroy();
      else carry(client, server, backend);
      return;
    }
    client.destroy();
  }

  private bestFirst(): Backend[] {
    return [...this.backends.values()].sort((a, b) => rank(a) - rank(b) || a.pickedAt - b.pickedAt);
  }

  /** Clients keep connections for hours, and would wait on an API server that has lost its etcd member. */
  private cutUnwanted(): void {
    const [best] = this.bestFirst();
    const now = performance.now();
    for (const backend of this.backends.values())
      for (const connection of backend.connections) {
        const unwanted = best?.ready && rank(backend) > rank(best);
        connection.unwantedSince = unwanted ? (connection.unwantedSince ?? now) : undefined;
        if (connection.unwantedSince === undefined) continue;
        if (now - connection.answeredAt > CUT_MS.pause || now - connection.unwantedSince > CUT_MS.latest)
          connection.cut();
      }
  }

  private async follow(backend: Backend): Promise<void> {
    this.backends.set(backend.address, backend);
    for (let failures = FAILURES_TO_DROP; this.backends.get(backend.address) === backend; ) {
      failures = (await this.isReady(backend.address)) ? 0 : failures + 1;
      backend.ready = failures < FAILURES_TO_DROP;
      await sleep(failures ? CHECK_MS.unready : CHECK_MS.ready);
    }
  }

  private isReady(host: string): Promise<boolean> {
    const signal = AbortSignal.timeout(CHECK_MS.deadline);
    return new Promise((resolve) =>
      get({ host, port: this.port, path: '/readyz', agent: this.agent, signal }, (response) =>
        resolve(response.resume().statusCode === 200),
      ).on('error', () => resolve(false)),
    );
  }
}

/** An API server that is not ready is still the last resort: its own error says more than a closed connection. */
function rank({ ready, backendState }: Backend): number {
  return (ready ? 0 : 2) + (backendState === 'serving' ? 0 : 1);
}

function carry(client: Socket, server: Socket, { connections }: Backend): void {
  const connection: Connection = {
    answeredAt: Number.POSITIVE_INFINITY,
    cut() {
      client.destroy();
      server.destroy();
    },
  };
  connections.add(connection);
  splice(client, server);
  client.on('data', () => {
    connection.answeredAt = Number.POSITIVE_INFINITY;
  });
  server.on('data', () => {
    connection.answeredAt = performance.now();
  });
  server.on('close', () => connections.delete(connection));
}
