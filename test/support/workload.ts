import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import getPort from 'get-port';
import { stringify } from 'yaml';
import { ConfigMaps, Namespaces } from '../../src/api/core.js';
import { KubeClient } from '../../src/kube/client.js';
import { ignoring } from '../../src/kube/kube.js';
import { selfContainedConfig } from '../../src/kube/self-contained.js';
import { stackTools } from '../../src/local/tools.js';
import { createAuthority, createServiceAccountKey, issueCertificate, type KeyPair } from '../../src/pki/authority.js';
import { renderKubeconfig } from '../../src/pki/kubeconfig.js';
import { type EtcdMember, EtcdMembers } from './workload/etcd.js';
import { Kubelet } from './workload/kubelet.js';
import { deregister, type NodeSpec, register, reportNode } from './workload/registration.js';
import { Relay } from './workload/relay.js';
import { Server } from './workload/server.js';

export { until } from './workload/server.js';

const QUICK = { algorithm: 'ECDSA-P256', lifeMs: 365 * 86_400_000 } as const;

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
  /** These are set by `boot`. `kube` bypasses the relay, so it works while the API is cut. */
  kube!: KubeClient;
  kubeconfig!: string;
  authorities!: Authorities;
  serving!: KeyPair;
  apiServer!: Server;
  etcd!: EtcdMembers;
  private storage: Server | undefined;
  private joined = 0;

  private constructor(
    /** The control plane endpoint: `cut`, `silence` and `restore` it. */
    readonly api: Relay,
    private readonly port: number,
    private readonly dir: string,
  ) {}

  /** Only the endpoint exists, with nothing behind it, so that it can be named before the CAs are made. */
  static async reserve(): Promise<WorkloadCluster> {
    const port = await getPort({ host: '127.0.0.1' });
    return new WorkloadCluster(await Relay.to(port), port, await mkdtemp(join(tmpdir(), 'quorate-workload-')));
  }

  /** Starts the API server, which has no Nodes yet. */
  async boot(given: Partial<Authorities> = {}): Promise<void> {
    const bin = await stackTools();
    const ca = given.ca ?? (await createAuthority({ commonName: 'kubernetes', ...QUICK }));
    const etcdCa = given.etcdCa ?? (await createAuthority({ commonName: 'etcd-ca', ...QUICK }));
    this.authorities = { ca, etcdCa };
    this.etcd = new EtcdMembers(bin, this.dir, etcdCa);

    const hosts = ['127.0.0.1'];
    this.serving = await issueCertificate(ca, { commonName: 'kube-apiserver', usages: ['server'], hosts, ...QUICK });
    const admin = { commonName: 'admin', organization: 'system:masters' };
    const client = await issueCertificate(ca, { ...admin, usages: ['client'], ...QUICK });
    const kubeconfig = (port: number) =>
      renderKubeconfig({ cluster: 'workload', server: `https://127.0.0.1:${port}`, caCert: ca.cert, client });
    this.kubeconfig = kubeconfig(this.api.port);
    this.kube = new KubeClient(selfContainedConfig(kubeconfig(this.port), 'the test cluster'));

    this.apiServer = await this.apiServerOn(bin, await this.startStorage(bin));
    await this.apiServer.start();
    this.api.restore();
  }

  /** A control plane host joins. One at a time, as etcd demands; with `learner` it stops before the promotion. */
  async addNode({ learner, ...given }: NodeSpec & { learner?: boolean }): Promise<Host> {
    const spec = { ...given, version: given.version ?? 'v1.34.3' };
    const address = `127.0.0.${++this.joined + 1}`;
    await this.uploadConfig(spec.version);
    const member = await this.etcd.add(spec.name, address);
    if (!learner) await this.etcd.promote(member);

    const kubelet = new Kubelet({ host: address, port: await getPort({ host: address }) }, this.serving);
    kubelet.ports.set(2379, member.address).set(6443, { host: '127.0.0.1', port: this.port });
    const host = { name: spec.name, member, kubelet };
    this.hosts.set(spec.name, host);
    await kubelet.start();
    await register(this.kube, spec, kubelet.address);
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
    await Promise.all([this.api.close(), this.apiServer?.stop(), this.storage?.stop(), this.etcd?.stop()]);
    await rm(this.dir, { recursive: true, force: true });
  }

  private async startStorage(bin: string): Promise<string> {
    const url = async () => `http://127.0.0.1:${await getPort({ host: '127.0.0.1' })}`;
    const [clients, peers] = [await url(), await url()];
    const args = [
      `--data-dir=${join(this.dir, 'storage')}`,
      `--listen-client-urls=${clients}`,
      `--advertise-client-urls=${clients}`,
      `--listen-peer-urls=${peers}`,
      `--initial-advertise-peer-urls=${peers}`,
      `--initial-cluster=default=${peers}`,
    ];
    this.storage = new Server(join(bin, 'etcd'), args, () => fetch(`${clients}/version`));
    await this.storage.start();
    return clients;
  }

  private async apiServerOn(bin: string, storage: string): Promise<Server> {
    const file = async (name: string, content: string) => {
      await writeFile(join(this.dir, name), content);
      return join(this.dir, name);
    };
    const accounts = await createServiceAccountKey(QUICK.algorithm);
    const args = [
      `--etcd-servers=${storage}`,
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      '--endpoint-reconciler-type=none',
      `--secure-port=${this.port}`,
      `--tls-cert-file=${await file('apiserver.crt', this.serving.cert)}`,
      `--tls-private-key-file=${await file('apiserver.key', this.serving.key)}`,
      `--client-ca-file=${await file('ca.crt', this.authorities.ca.cert)}`,
      `--service-account-key-file=${await file('sa.pub', accounts.cert)}`,
      `--service-account-signing-key-file=${await file('sa.key', accounts.key)}`,
      '--service-account-issuer=https://kubernetes.default.svc',
      '--service-cluster-ip-range=10.96.0.0/24',
      '--authorization-mode=RBAC',
      '--enable-bootstrap-token-auth',
      '--kubelet-preferred-address-types=InternalIP',
      // Both count on controllers to follow up.
      '--disable-admission-plugins=ServiceAccount,TaintNodesByCondition',
      '--enable-priority-and-fairness=false',
    ];
    return new Server(join(bin, 'kube-apiserver'), args, async () => {
      await text(await this.kube.transport.open({ path: '/readyz' }, AbortSignal.timeout(5_000)));
      for (const name of ['default', 'kube-system'])
        if (!(await this.kube.get(Namespaces, { name }))) throw new Error(`there is no namespace ${name} yet`);
    });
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
