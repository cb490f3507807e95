import { isDeepStrictEqual } from 'node:util';
import { type Secret, Secrets } from '../../api/core.js';
import { type SecretPurpose, secretName } from '../../api/names.js';
import type { EntityRef } from '../../api/temporal/messages.js';
import { GrpcEtcdClient } from '../etcd/grpc-client.js';
import { type EtcdCredentials, EtcdTunnels } from '../etcd/tunnels.js';
import { apiAnswers } from '../kube/api-answers.js';
import { KubeClient } from '../kube/client.js';
import type { Kube } from '../kube/kube.js';
import { portForwardTls } from '../kube/port-forward.js';
import { secretText } from '../kube/secret-data.js';
import { selfContainedConfig } from '../kube/self-contained.js';
import { isSignedBy } from '../pki/inspect.js';
import type { Workload, Workloads } from './workload.js';

const FORGET_AFTER_MS = 10 * 60_000;

type SecretOf = (purpose: SecretPurpose) => Promise<Secret | undefined>;

interface Connections {
  kubeconfig: string;
  kube: KubeClient;
  etcd?: EtcdTunnels;
  usedAt: number;
}

/** Keeps one set of connections for each workload cluster, by UID: a new one of the same name inherits nothing. */
export class WorkloadPool implements Workloads<KubeClient> {
  /** In the order of their last use. */
  private readonly open = new Map<string, Connections>();

  constructor(private readonly management: Kube) {}

  async connect(cluster: EntityRef, known?: (name: string) => Secret | undefined): Promise<Workload<KubeClient>> {
    const secret: SecretOf = async (purpose) => {
      const name = secretName(cluster.name, purpose);
      return known?.(name) ?? this.management.get(Secrets, { namespace: cluster.namespace, name });
    };
    const kubeconfig = secretText(await secret('kubeconfig'), 'value');
    // The caller's copy may be the older one, and changing over ends everybody's requests.
    if (known && this.open.has(cluster.uid) && this.open.get(cluster.uid)?.kubeconfig !== kubeconfig)
      return this.connect(cluster);
    const connections = this.connectionsOf(cluster, kubeconfig);
    // The etcd Secrets are read when they are first needed, since most callers never ask etcd.
    let reading: Promise<EtcdTunnels> | undefined;
    const tunnels = (): Promise<EtcdTunnels> => {
      reading ??= this.tunnelsOf(cluster, connections, secret).catch((error: unknown) => {
        reading = undefined;
        throw error;
      });
      return reading;
    };
    return {
      kube: connections.kube,
      etcd: (node, metricsPorts, asked) =>
        new GrpcEtcdClient(
          async () => (await tunnels()).to(node).usedAgain(asked === 'again'),
          metricsPorts && (async () => (await tunnels()).metrics(node, metricsPorts)),
        ),
      etcdStream: async (node) => (await tunnels()).stream(node),
      takeEtcdStreams: () => connections.etcd?.takeOpen() ?? [],
      apiServerExpiry: async (node, port) =>
        apiServerExpiry(connections.kube, node, port, secretText(await secret('ca'), 'tls.crt')),
    };
  }

  answers(endpoint: string): Promise<boolean> {
    return apiAnswers(endpoint);
  }

  close(): void {
    for (const uid of this.open.keys()) this.drop(uid);
  }

  private connectionsOf(cluster: EntityRef, kubeconfig: string | undefined): Connections {
    if (this.open.get(cluster.uid)?.kubeconfig !== kubeconfig) this.drop(cluster.uid);
    // Idle connections have closed themselves by now. What is left is a watch, which its owner ends.
    for (const [uid, { usedAt }] of this.open) {
      if (usedAt + FORGET_AFTER_MS >= Date.now()) break;
      this.open.delete(uid);
    }

    const source = `Secret ${secretName(cluster.name, 'kubeconfig')}`;
    if (!kubeconfig) throw new Error(`${source} is missing`);
    const connections = this.open.get(cluster.uid) ?? {
      kubeconfig,
      kube: new KubeClient(selfContainedConfig(kubeconfig, source)),
      usedAt: 0,
    };
    connections.usedAt = Date.now();
    this.open.delete(cluster.uid);
    this.open.set(cluster.uid, connections);
    return connections;
  }

  private async tunnelsOf(cluster: EntityRef, connections: Connections, secret: SecretOf): Promise<EtcdTunnels> {
    const credentials = await this.etcdCredentials(cluster, secret);
    if (!connections.etcd || !isDeepStrictEqual(connections.etcd.credentials, credentials)) {
      connections.etcd?.close();
      connections.etcd = new EtcdTunnels(connections.kube.transport, credentials);
    }
    return connections.etcd;
  }

  private async etcdCredentials(cluster: EntityRef, secret: SecretOf): Promise<EtcdCredentials> {
    const caName = secretName(cluster.name, 'etcd');
    const ca = await secret('etcd');
    const [caCert, caKey] = [secretText(ca, 'tls.crt'), secretText(ca, 'tls.key')];
    if (!caCert) throw new Error(`Secret ${caName} is missing, or has no tls.crt. Restore it from a backup.`);
    if (caKey) return { caCert, caKey };

    const client = await secret('apiserver-etcd-client');
    const [cert, key] = [secretText(client, 'tls.crt'), secretText(client, 'tls.key')];
    if (cert && key) return { caCert, client: { cert, key } };
    throw new Error(
      `Secret ${caName} has no tls.key. Add it, or put a client certificate and its key in ` +
        `Secret ${secretName(cluster.name, 'apiserver-etcd-client')}.`,
    );
  }

  private drop(uid: string): void {
    const connections = this.open.get(uid);
    connections?.kube.close();
    connections?.etcd?.close();
    this.open.delete(uid);
  }
}

async function apiServerExpiry({ transport }: KubeClient, node: string, port: number, clusterCa = ''): Promise<number> {
  const pod = { namespace: 'kube-system', name: `kube-apiserver-${node}` };
  const given = transport.access.cluster['certificate-authority-data'];
  const ca = given && Buffer.from(given, 'base64').toString();
  // The date can start a rollout, so it has to be verified. That comes after the handshake, in which nothing is sent,
  // because a certificate that has expired has to be readable too. No certificate names the Pod.
  const options = { ca, rejectUnauthorized: false, checkServerIdentity: () => undefined };
  const socket = await portForwardTls(transport, pod, port, options);
  const [shown, { authorized }] = [socket.getPeerX509Certificate(), socket];
  socket.destroy();
  if (!shown) throw new Error(`${pod.name} showed no certificate`);
  if (!authorized && ![ca, clusterCa].some((pem) => pem && isSignedBy(shown, pem)))
    throw new Error(
      `${pod.name} showed a certificate that the cluster's CA did not sign. If it is meant to, add its CA to the kubeconfig Secret.`,
    );
  return Date.parse(shown.validTo);
}
