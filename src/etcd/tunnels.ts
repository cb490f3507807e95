import { createSecureContext, type SecureContext, type TLSSocket } from 'node:tls';
import { portForwardTls } from '../kube/port-forward.js';
import type { Transport } from '../kube/transport.js';
import { issueCertificate, type KeyPair } from '../pki/authority.js';
import { Channel } from './channel.js';

const CLIENT_PORT = 2379;
const CERTIFICATE_LIFE_MS = 2 * 3_600_000;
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
    const pod = `etcd-${node}`;
    // The connections to members that have gone have closed themselves by now.
    for (const [name, { usedAt }] of this.channels)
      if (usedAt + FORGET_AFTER_MS < Date.now()) this.channels.delete(name);
    const channel = this.channels.get(pod)?.channel ?? new Channel(pod, () => this.dial(pod));
    this.channels.set(pod, { channel, usedAt: Date.now() });
    return channel;
  }

  close(): void {
    for (const { channel } of this.channels.values()) channel.close();
  }

  private async dial(pod: string): Promise<TLSSocket> {
    return portForwardTls(this.transport, { namespace: 'kube-system', name: pod }, CLIENT_PORT, {
      secureContext: await this.context(),
      rejectUnauthorized: true,
      // No certificate names the Pod. The tunnel picks the host, and the chain proves that it is this cluster's etcd.
      checkServerIdentity: () => undefined,
      // Upstream's in-memory provider picks the member by this name.
      servername: pod,
      ALPNProtocols: ['h2'],
    });
  }

  private context(): Promise<SecureContext> {
    if (!this.tls || this.tls.renewAt < Date.now()) {
      const context = this.client().then((client) => createSecureContext({ ...client, ca: this.credentials.caCert }));
      this.tls = { context, renewAt: Date.now() + CERTIFICATE_LIFE_MS / 2 };
    }
    return this.tls.context;
  }

  private async client(): Promise<KeyPair> {
    const { credentials } = this;
    if ('client' in credentials) return credentials.client;
    return issueCertificate(
      { cert: credentials.caCert, key: credentials.caKey },
      { commonName: 'quorate', usages: ['client'], lifeMs: CERTIFICATE_LIFE_MS, algorithm: 'ECDSA-P256' },
    );
  }
}
