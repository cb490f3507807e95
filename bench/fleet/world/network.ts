import { once } from 'node:events';
import { createSecureServer } from 'node:http2';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { type WebSocket, WebSocketServer } from 'ws';
import { createAuthority, issueCertificate, type KeyPair } from '../../../src/clients/pki/authority.js';
import { LOOPBACK } from '../../../src/local/stack/ports.js';
import { answerApi } from './api.js';
import { SimulatedCluster } from './cluster.js';
import { answerEtcd } from './etcd.js';

const YEAR_MS = 365 * 86_400_000;
const ignore = (): void => {};

/** Workload clusters, each on a port of its own, with mutual TLS and with etcd behind a port-forward. */
export class Network {
  writes = 0;
  readonly requests = { workload: 0, etcd: 0, tunnels: 0 };
  /** Hears of each pass of Quorate's over a cluster. */
  onLook: (name: string) => void = ignore;
  private readonly byPort = new Map<number | undefined, { name: string; cluster: SimulatedCluster; server: Server }>();
  private readonly byName = new Map<string, SimulatedCluster>();
  private readonly api;
  private readonly pods;

  /** RSA, as kubeadm has it. All clusters share these, of which Quorate takes no advantage. */
  static async start(): Promise<Network> {
    const ca = await createAuthority({ commonName: 'bench' });
    const issue = (commonName: string, usage: 'client' | 'server'): Promise<KeyPair> =>
      issueCertificate(ca, { commonName, usages: [usage], hosts: [LOOPBACK], lifeMs: YEAR_MS });
    return new Network(ca, await issue('admin', 'client'), await issue('server', 'server'));
  }

  private constructor(
    readonly ca: KeyPair,
    readonly admin: KeyPair,
    serving: KeyPair,
  ) {
    const tls = { ...serving, ca: ca.cert, requestCert: true };
    const tunnels = new WebSocketServer({ noServer: true, perMessageDeflate: false });
    this.api = createSecureServer({ ...tls, allowHTTP1: true }, (request, response) => {
      const { name, cluster } = this.servedBy(request);
      this.requests.workload++;
      if (request.method !== 'GET') this.writes++;
      else if (request.url?.endsWith('/kubeadm-config')) this.onLook(name);
      answerApi(cluster, request, response).catch(ignore);
    }).on('upgrade', (request, socket, head) => {
      const { cluster } = this.servedBy(request);
      const host = [...cluster.hosts].find((name) => request.url?.includes(`-${name}/portforward`));
      if (cluster.cutOff) return;
      if (!host) return void socket.end('HTTP/1.1 404 Not Found\r\n\r\n');
      tunnels.handleUpgrade(request, socket, head, (tunnel) => {
        this.requests.tunnels++;
        const end = (): void => tunnel.terminate();
        cluster.setMaxListeners(0).once(`gone ${host}`, end);
        tunnel.on('close', () => cluster.off(`gone ${host}`, end));
        this.pods.emit('connection', forwarded(tunnel));
      });
    });
    Object.assign(this.api, { keepAliveTimeout: 90_000 });
    this.pods = createSecureServer(tls).on('stream', (stream, headers) => {
      const node = String(headers[':authority']).replace(/^etcd-|:\d+$/g, '');
      stream.on('error', ignore);
      this.requests.etcd++;
      // A Machine's name is its control plane's and a suffix.
      const cluster = this.byName.get(node.replace(/-[^-]+$/, ''));
      if (cluster) answerEtcd(cluster, node, stream, headers).catch(ignore);
    });
  }

  cluster(name: string): SimulatedCluster {
    const cluster = this.byName.get(name);
    if (!cluster) throw new Error(`there is no cluster ${name}`);
    return cluster;
  }

  /** Resolves with its port, which serves once the cluster has a host. */
  async add(name: string): Promise<number> {
    const cluster = new SimulatedCluster();
    const server = createServer({ noDelay: true }, (socket) => {
      if (cluster.hosts.size === 0) return void socket.destroy();
      cluster.sockets.add(socket.on('error', ignore).on('close', () => cluster.sockets.delete(socket)));
      if (cluster.cutOff) socket.resume();
      else this.api.emit('connection', socket);
    });
    await once(server.listen(0, LOOPBACK), 'listening');
    const { port } = server.address() as AddressInfo;
    this.byPort.set(port, { name, cluster, server });
    this.byName.set(name, cluster);
    return port;
  }

  remove(name: string): void {
    for (const [port, served] of this.byPort) {
      if (served.name !== name) continue;
      served.server.close();
      served.cluster.reconnect();
      this.byPort.delete(port);
    }
    this.byName.delete(name);
  }

  private servedBy({ socket }: { socket: Socket }): { name: string; cluster: SimulatedCluster } {
    return this.byPort.get(socket.localPort) ?? { name: '', cluster: new SimulatedCluster() };
  }
}

/** The pod's end of a port-forward: each message starts with its channel, and each channel with a port. */
function forwarded(tunnel: WebSocket): Duplex {
  const stream = new Duplex({
    read: ignore,
    write: (chunk: Buffer, _encoding, done) => tunnel.send(Buffer.concat([Buffer.of(0), chunk]), () => done()),
    destroy(error, done) {
      tunnel.terminate();
      done(error);
    },
  });
  for (const channel of [0, 1]) tunnel.send(Buffer.of(channel, 0, 0));
  tunnel.on('message', (message: Buffer) => stream.push(message.subarray(1)));
  tunnel.on('error', ignore).on('close', () => stream.destroy());
  return stream;
}
