import { randomUUID } from 'node:crypto';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { ConfigMaps } from '../../src/api/core.js';
import type { KubeClient } from '../../src/clients/kube/client.js';
import { ignoring } from '../../src/clients/kube/kube.js';
import { createAuthority, type KeyPair } from '../../src/clients/pki/authority.js';
import { renderKubeconfig } from '../../src/clients/pki/kubeconfig.js';
import { type ApiServer, startApiServer } from '../../src/local/stack/api-server.js';
import { credentialsIn } from '../../src/local/stack/credentials.js';
import { portFor } from '../../src/local/stack/ports.js';
import { stackTools } from '../../src/local/tools.js';
import { type EtcdMember, EtcdMembers } from './workload/etcd.js';
import { Kubelet } from './workload/kubelet.js';
import { deregister, type NodeSpec, register, reportNode } from './workload/registration.js';
import { Relay } from './workload/relay.js';

export { until } from './workload/server.js';

const algorithm = 'ECDSA-P256';

export interface Authorities {
  ca: KeyPair;
  etcdCa: KeyPair;
}

export interface Host {
  name: string;
  member: EtcdMember;
  kubelet: Kubelet;
}

/**
 * A workload cluster that is light enough for integration tests: one real kube-apiserver behind a relay, and for each
 * Node a real etcd member and a kubelet double. The API server keeps its data in an etcd of its own, so it outlives the
 * members' quorum. No controller runs.
 */
export class WorkloadCluster {
  readonly hosts = new Map<string, Host>();
  apiServerFlags: string[] = [];
  etcdFlags: string[] = [];
  /** These are set by `boot`. `kube` bypasses the relay, so it works while the API is cut. */
  kube!: KubeClient;
  kubeconfig!: string;
  authorities!: Authorities;
  serving!: KeyPair;
  etcd!: EtcdMembers;
  private apiServer: ApiServer | undefined;
  private joined = 0;

  private constructor(
    /** The control plane endpoint: `cut`, `silence` and `restore` it. */
    readonly api: Relay,
    readonly dir: string,
  ) {}

  /** Only the endpoint exists, with nothing behind it, so that it can be named before the CAs are made. */
  static async reserve(): Promise<WorkloadCluster> {
    return new WorkloadCluster(await Relay.listen(), await mkdtemp(join(tmpdir(), 'quorate-workload-')));
  }

  /** Starts the API server, which has no Nodes yet. */
  async boot(given: Partial<Authorities> = {}): Promise<void> {
    const bin = await stackTools();
    const ca = given.ca ?? (await createAuthority({ commonName: 'kubernetes', algorithm }));
    const etcdCa = given.etcdCa ?? (await createAuthority({ commonName: 'etcd-ca', algorithm }));
    this.authorities = { ca, etcdCa };
    this.etcd = new EtcdMembers(bin, this.dir, etcdCa, this.etcdFlags);

    // The stack's API server takes the CA that it finds in its folder.
    await mkdir(this.apiDir);
    await writeFile(join(this.apiDir, 'ca.key'), ca.key);
    await writeFile(join(this.apiDir, 'ca.crt'), ca.cert);
    const { server, admin } = await credentialsIn(this.apiDir);
    this.serving = { cert: server.cert, key: server.key };
    const endpoint = `https://${this.api.endpoint}`;
    this.kubeconfig = renderKubeconfig({ cluster: 'workload', server: endpoint, caCert: ca.cert, client: admin });
    await this.restartApiServer();
    this.api.restore();
  }

  /** Kills the API server, if it runs, and starts it on the same data. */
  async restartApiServer(): Promise<void> {
    await this.apiServer?.stop();
    this.kube?.close();
    this.apiServer = await startApiServer(this.apiDir, this.apiServerFlags);
    this.kube = this.apiServer.client;
    this.api.targetPort = Number(new URL(this.apiServer.url).port);
  }

  /** A control plane host joins. One at a time, as etcd demands; with `learner` it stops before the promotion. */
  async addNode({ learner, ...given }: NodeSpec & { learner?: boolean }): Promise<Host> {
    const spec = { ...given, version: given.version ?? 'v1.34.3' };
    const address = `127.0.0.${++this.joined + 1}`;
    if (!spec.rke2) await this.uploadConfig(spec.version);
    const memberName = spec.rke2 ? `${spec.name}-${randomUUID().slice(0, 8)}` : spec.name;
    const member = await this.etcd.add(memberName, address, spec);
    if (!learner) await this.etcd.promote(member);

    const port = await portFor(this.dir, `${spec.name}-kubelet`, address);
    const kubelet = new Kubelet({ host: address, port }, this.serving);
    for (const [port, target] of member.ports) kubelet.ports.set(port, target);
    kubelet.ports.set(6443, { host: '127.0.0.1', port: this.api.targetPort });
    const host = { name: spec.name, member, kubelet };
    this.hosts.set(spec.name, host);
    await kubelet.start();
    await register(this.kube, spec, kubelet.address, memberName);
    return host;
  }

  /** The host dies. Its Node stays, as unreachable, and its member stays listed. */
  async powerOff(name: string): Promise<void> {
    const host = this.hosts.get(name);
    host?.kubelet.stop();
    await host?.member.process.stop();
    await reportNode(this.kube, name, 'Unknown');
  }

  /** The host is destroyed, and its Node and pods are deleted. Removing its etcd member is left to Quorate. */
  async removeNode(name: string): Promise<void> {
    await this.powerOff(name);
    await deregister(this.kube, name);
    this.hosts.delete(name);
  }

  async stop(): Promise<void> {
    for (const { kubelet } of this.hosts.values()) kubelet.stop();
    this.kube?.close();
    await Promise.all([this.api.close(), this.apiServer?.stop(), this.etcd?.stop()]);
    await rm(this.dir, { recursive: true, force: true });
  }

  private get apiDir(): string {
    return join(this.dir, 'api');
  }

  private async uploadConfig(kubernetesVersion: string): Promise<void> {
    const ClusterConfiguration = stringify({
      apiVersion: 'kubeadm.k8s.io/v1beta4',
      kind: 'ClusterConfiguration',
      kubernetesVersion,
      controlPlaneEndpoint: this.api.endpoint,
      etcd: { local: { dataDir: '/var/lib/etcd' } },
    });
    const metadata = { namespace: 'kube-system', name: 'kubeadm-config' };
    await this.kube
      .create(ConfigMaps, { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { ClusterConfiguration } })
      .catch(ignoring('AlreadyExists'));
  }
}
