import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'yaml';
import { Nodes, Secrets } from '../../../src/api/core.js';
import type { Machine } from '../../../src/api/machine.js';
import { secretText } from '../../../src/kube/secret-data.js';
import { MetalMachines, MetalProvider } from '../site/metal.js';

const ETCD = 'etcd.rke2.cattle.io';
export const CONFIG_PATH = '/etc/rancher/rke2/config.yaml';

/** The files in cloud-config boot data, by path. */
export function filesOf(bootData: string): Record<string, string> {
  return Object.fromEntries(parse(bootData).write_files.map(({ path, content }) => [path, content]));
}

/**
 * Plays RKE2 on the provider's hosts, and no RKE2 runs. A server joins real etcd under a name with a suffix, if the
 * address in its boot data answers. When a Node asks for its member's removal, or is deleted, that member stops, and the other
 * servers remove it.
 */
export class Rke2Servers extends MetalProvider {
  /** What the servers did to etcd, in order. */
  readonly removals: string[] = [];
  /** By host: its RKE2 configuration. */
  readonly configs = new Map<string, { server?: string; token: string }>();
  /** The Nodes that were marked for load balancers to drop when their member was removed. */
  readonly excluded: string[] = [];

  protected override async start(name: string, machine: Machine, providerID: string) {
    const { management, workload } = this;
    const key = { namespace: this.cluster, name: machine.spec.bootstrap.dataSecretName };
    const config = parse(filesOf(secretText(await management.get(Secrets, key), 'value'))[CONFIG_PATH]);
    this.configs.set(name, config);
    if (config.server) this.dial(new URL(config.server).hostname);
    else await this.initialise();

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
    const { workload } = this;
    const nodes = (await workload.kube?.list(Nodes)) ?? [];
    for (const { name, member } of workload.hosts.values()) {
      const node = nodes.find(({ metadata }) => metadata.name === name)?.metadata;
      const asked = node?.annotations?.[`${ETCD}/remove`] === 'true';
      if ((node && !asked) || this.removals.some((removal) => removal.startsWith(`${name} `))) continue;
      await member.process.stop();
      // Without a quorum etcd refuses, and the next pass tries again.
      if (!(await this.remove(member).catch(() => false))) continue;
      this.removals.push(`${name} ${node ? 'as asked' : 'with its Node'}`);
      if (node?.labels?.['node.kubernetes.io/exclude-from-external-load-balancers'] === 'true')
        this.excluded.push(name);
      if (node)
        await workload.kube.patch(
          Nodes,
          { name },
          { metadata: { annotations: { [`${ETCD}/removed-node-name`]: member.name } } },
        );
    }
  }

  private async remove({ id }) {
    const { etcd } = this.workload;
    if ((await etcd.list()).some((listed) => listed.id === id))
      await etcd.ctl(['member', 'remove', BigInt(id).toString(16)]);
    return true;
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
    const metadata = { namespace: 'kube-system', name: 'rke2-serving' };
    await workload.kube.create(Secrets, { apiVersion: 'v1', kind: 'Secret', metadata });
  }
}
