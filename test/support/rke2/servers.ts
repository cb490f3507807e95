import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'yaml';
import { type Node, Nodes, Secrets } from '../../../src/api/core.js';
import { type Machine, Machines } from '../../../src/api/machine.js';
import { isDeleting } from '../../../src/api/objects.js';
import type { Resource } from '../../../src/api/resource.js';
import type { KubeClient } from '../../../src/clients/kube/client.js';
import { Informer } from '../../../src/clients/kube/informer.js';
import { ignoring } from '../../../src/clients/kube/kube.js';
import { secretText } from '../../../src/clients/kube/secret-data.js';
import { MetalMachines, MetalProvider } from '../site/metal.js';
import { RKE2_ETCD } from '../workload/registration.js';
import type { WorkloadCluster } from '../workload.js';

export const CONFIG_PATH = '/etc/rancher/rke2/config.yaml';

const RETRY_MS = 250;

/** The files in cloud-config boot data, by path. */
export function filesOf(bootData: string): Record<string, string> {
  return Object.fromEntries(parse(bootData).write_files.map(({ path, content }) => [path, content]));
}

/**
 * Plays RKE2 on the provider's hosts, and no RKE2 runs. A server joins real etcd under a name with a suffix, if the
 * address in its boot data answers. When a Node asks for its member's removal, or is deleted, that server stops, and the
 * others remove the member that the Node's annotation names.
 */
export class Rke2Servers extends MetalProvider {
  /** What the servers did to etcd, in order. */
  readonly removals: string[] = [];
  /** By host: its RKE2 configuration. */
  readonly configs = new Map<string, { server?: string; token: string }>();
  /** The Nodes that were marked for load balancers to drop when their member was removed. */
  readonly excluded: string[] = [];
  /** By host: the servers whose members were in etcd when it began to join. */
  readonly peersAtJoin = new Map<string, string[]>();
  private readonly watching = new AbortController();

  constructor(
    protected override readonly management: KubeClient,
    cluster: string,
    workload: WorkloadCluster,
  ) {
    super(management, cluster, workload);
    for (const resource of [Machines, MetalMachines]) this.watch(resource);
  }

  /** Makes a pass whenever an object of this kind changes. A watch that breaks lists again. */
  watch(resource: Resource, client = () => this.management) {
    const selection = resource === Nodes ? {} : { namespace: this.cluster };
    const options = { selection, signal: this.watching.signal, onError: () => {} };
    new Informer(async () => client(), resource, options).onChange(() => this.wake());
  }

  /** The servers whose members etcd lists. */
  async members() {
    return (await this.workload.etcd.list()).map(({ name }) => name.replace(/-[0-9a-f]{8}$/, '')).sort();
  }

  override stop() {
    this.watching.abort();
    return super.stop();
  }

  protected override async start(name: string, machine: Machine, providerID: string) {
    const { management, workload } = this;
    const key = { namespace: this.cluster, name: machine.spec.bootstrap.dataSecretName };
    const config = parse(filesOf(secretText(await management.get(Secrets, key), 'value'))[CONFIG_PATH]);
    this.configs.set(name, config);
    if (config.server) this.dial(new URL(config.server).hostname);
    else await this.initialise();
    this.peersAtJoin.set(name, config.server ? await this.members() : []);

    const { member, kubelet } = await workload.addNode({ name, providerID, version: machine.spec.version, rke2: true });
    // Upstream's controller speaks nothing else to etcd.
    await kubelet.speak('SPDY');
    const addresses = [{ type: 'InternalIP', address: member.address.host }];
    await management.patch(
      MetalMachines,
      { ...key, name: machine.spec.infrastructureRef.name },
      { status: { addresses } },
      { subresource: 'status' },
    );
  }

  protected override async pass() {
    await super.pass();
    for (const node of (await this.workload.kube?.list(Nodes)) ?? [])
      if (isDeleting(node) || node.metadata.annotations?.[`${RKE2_ETCD}/remove`] === 'true') await this.retire(node);
  }

  private async retire(node: Node) {
    const { name, labels, annotations } = node.metadata;
    const { kube, hosts } = this.workload;
    const patch = (metadata: object) => kube.patch(Nodes, { name }, { metadata }).catch(ignoring('NotFound'));
    // The Node and its pods go on looking ready, as they do on a real host until somebody notices.
    hosts.get(name)?.kubelet.stop();
    await hosts.get(name)?.member.process.stop();

    const member = annotations?.[`${RKE2_ETCD}/node-name`];
    if (member) {
      // Without a quorum etcd refuses, and the next pass tries again.
      const outcome = await this.remove(member).catch(() => 'refused');
      if (outcome === 'refused') return void setTimeout(() => this.wake(), RETRY_MS);
      const asked = annotations[`${RKE2_ETCD}/remove`] === 'true';
      if (asked || outcome === 'removed') this.removals.push(`${name} ${asked ? 'as asked' : 'with its Node'}`);
      if (labels?.['node.kubernetes.io/exclude-from-external-load-balancers'] === 'true') this.excluded.push(name);
      if (asked)
        await patch({
          annotations: {
            [`${RKE2_ETCD}/removed-node-name`]: member,
            [`${RKE2_ETCD}/node-name`]: null,
            [`${RKE2_ETCD}/node-address`]: null,
          },
        });
    }
    if (isDeleting(node)) await patch({ finalizers: null });
  }

  private async remove(name: string) {
    const { etcd } = this.workload;
    const listed = (await etcd.list()).find((member) => member.name === name);
    if (!listed) return 'absent';
    await etcd.ctl(['member', 'remove', BigInt(listed.id).toString(16)]);
    return 'removed';
  }

  private dial(address: string) {
    const servers = [...this.workload.hosts.values()].filter(({ member }) => member.process.running);
    const answering = ['127.0.0.1', ...servers.map(({ member }) => member.address.host)];
    if (!answering.includes(address)) throw new Error(`no server answers at ${address}`);
  }

  private async initialise() {
    const { workload } = this;
    if (workload.kube) throw new Error('a second server was told to initialise the cluster');
    const [ca, clients, etcdCa] = await Promise.all([this.pair('ca'), this.pair('cca'), this.pair('etcd')]);
    // The test's own client has a certificate from the server CA.
    const trusted = join(workload.dir, 'client-ca.crt');
    await writeFile(trusted, `${clients.cert}\n${ca.cert}`);
    workload.apiServerFlags = [`--client-ca-file=${trusted}`];
    await workload.boot({ ca, etcdCa });
    this.watch(Nodes, () => workload.kube);
    const metadata = { namespace: 'kube-system', name: 'rke2-serving' };
    await workload.kube.create(Secrets, { apiVersion: 'v1', kind: 'Secret', metadata });
  }
}
