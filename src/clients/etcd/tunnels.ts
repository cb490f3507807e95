import { createSecureContext, type SecureContext, type TLSSocket } from 'node:tls';
import type { Key } from '../kube/kube.js';
import { portForward, portForwardTls } from '../kube/port-forward.js';
import type { Transport } from '../kube/transport.js';
import { GO_TRUST } from '../kube/trust.js';
import { issueCertificate, type KeyPair } from '../pki/authority.js';
import { Channel } from './channel.js';
import type { MetricsPort } from './client.js';
import { linkOver } from './link.js';
import { metricsOnPorts } from './metrics.js';
import { EtcdStream } from './stream.js';

const CLIENT_PORT = 2379;
const CERTIFICATE_TTL_MS = 2 * 3_600_000;
const FORGET_AFTER_MS = 5 * 60_000;

/** The etcd CA with its key, or without it and with a client certificate that somebody else has made. */
export type EtcdCredentials = { caCert: string } & ({ caKey: string } | { client: KeyPair });

/** The connections to one cluster's stacked etcd members. */
export class EtcdTunnels {
  private readonly channels = new Map<string, { channel: Channel; usedAt: number }>();
  private tls: { context: Promise<SecureContext>; renewAt: number } | undefined;

  constructor(
    private readonly transport: Transport,
    readonly credentials: EtcdCredentials,
  ) {}

  to(node: string): Channel {
    const pod = podOn(node);
    // The connections to members that have gone have closed themselves by now.
    for (const [name, { usedAt }] of this.channels)
      if (usedAt + FORGET_AFTER_MS < Date.now()) this.channels.delete(name);
    const channel =
      this.channels.get(node)?.channel ?? new Channel(pod.name, () => this.dialTls(pod, CLIENT_PORT, 'h2'));
    this.channels.set(node, { channel, usedAt: Date.now() });
    return channel;
  }

  async stream(node: string): Promise<EtcdStream> {
    const pod = podOn(node);
    return new EtcdStream(linkOver(await this.dialTls(pod, CLIENT_PORT, 'h2'), pod.name), pod.name);
  }

  takeOpen(): EtcdStream[] {
    return [...this.channels].flatMap(([node, { channel }]) => {
      const link = channel.take();
      return link ? new EtcdStream(link, podOn(node).name) : [];
    });
  }

  metrics(node: string, ports: readonly MetricsPort[]): Promise<string> {
    const pod = podOn(node);
    return metricsOnPorts(
      pod.name,
      ports.map(
        ({ port, tls }) =>
          () =>
            tls ? this.dialTls(pod, port) : portForward(this.transport, pod, port),
      ),
    );
  }

  close(): void {
    for (const { channel } of this.channels.values()) channel.close();
  }

  private async dialTls(pod: Key, port: number, protocol?: 'h2'): Promise<TLSSocket> {
    return portForwardTls(this.transport, pod, port, {
      secureContext: await this.context(),
      rejectUnauthorized: true,
      // No certificate names the Pod. The tunnel picks the host, and the chain proves that it is this cluster's etcd.
      checkServerIdentity: () => undefined,
      // Upstream's in-memory provider picks the member by this name.
      servername: pod.name,
      ALPNProtocols: protocol && [protocol],
    });
  }

  private context(): Promise<SecureContext> {
    if (!this.tls || this.tls.renewAt < Date.now()) {
      const context = this.client().then((client) =>
        createSecureContext({ ...client, ...GO_TRUST, ca: this.credentials.caCert }),
      );
      this.tls = { context, renewAt: Date.now() + CERTIFICATE_TTL_MS / 2 };
    }
    return this.tls.context;
  }

  private async client(): Promise<KeyPair> {
    const { credentials } = this;
    if ('client' in credentials) return credentials.client;
    return issueCertificate(
      { cert: credentials.caCert, key: credentials.caKey },
      { commonName: 'quorate', usages: ['client'], lifeMs: CERTIFICATE_TTL_MS, algorithm: 'ECDSA-P256' },
    );
  }
}

function podOn(node: string): Key {
  return { namespace: 'kube-system', name: `etcd-${node}` };
}
