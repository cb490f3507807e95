import { Secrets } from '../../../src/api/core.js';
import { type Machine, Machines } from '../../../src/api/machine.js';
import { type SecretPurpose, secretName } from '../../../src/api/names.js';
import { isDeleting } from '../../../src/api/objects.js';
import { ProviderObject } from '../../../src/api/provider.js';
import { namespaced } from '../../../src/api/resource.js';
import { ignoring, type Kube } from '../../../src/clients/kube/kube.js';
import { secretText } from '../../../src/clients/kube/secret-data.js';
import { until, type WorkloadCluster } from '../workload.js';

export const METAL_GROUP = 'infrastructure.cluster.x-k8s.io';
export const MetalClusters = namespaced(`${METAL_GROUP}/v1beta2`, 'MetalCluster', ProviderObject);
export const MetalMachines = namespaced(`${METAL_GROUP}/v1beta2`, 'MetalMachine', ProviderObject);
export const MetalMachineTemplates = namespaced(`${METAL_GROUP}/v1beta2`, 'MetalMachineTemplate', ProviderObject);

const FINALIZER = 'test.quorate.dev/host';

/**
 * Plays the infrastructure provider for the one cluster in a namespace: a host joins the workload cluster for each
 * MetalMachine that has boot data, and goes with it.
 */
export class MetalProvider {
  /** What went wrong in here, which a test would otherwise see only as a wait that never ends. */
  readonly failures: unknown[] = [];
  beforeEachPass?: () => Promise<void>;
  private work = Promise.resolve();
  private queued = false;
  private stopped = false;

  constructor(
    protected readonly management: Kube,
    protected readonly cluster: string,
    protected readonly workload: WorkloadCluster,
  ) {}

  wake() {
    if (this.queued || this.stopped) return;
    this.queued = true;
    this.work = this.work.then(() => this.pass()).catch((error) => void this.failures.push(error));
  }

  async stop() {
    this.stopped = true;
    await this.work;
  }

  protected async pass() {
    this.queued = false;
    await this.beforeEachPass?.();
    const { management, workload, cluster: namespace } = this;
    // A controller requeues when the API server is slow or fails.
    const patch = (...args: Parameters<Kube['patch']>) =>
      until(() => management.patch(...args).catch(ignoring('NotFound')));
    const machines = await until(() => management.list(Machines, { namespace }));
    for (const host of await until(() => management.list(MetalMachines, { namespace }))) {
      const { name } = host.metadata;
      const key = { namespace, name };
      const machine = machines.find(({ spec }) => spec.infrastructureRef.name === name);
      if (isDeleting(host)) {
        // A Node has its Machine's name, which need not be its host's.
        const node = host.metadata.ownerReferences?.find(({ kind }) => kind === Machines.kind)?.name ?? name;
        if (workload.hosts.has(node)) await workload.removeNode(node);
        await patch(MetalMachines, key, { metadata: { finalizers: null } });
      } else if (machine?.spec.bootstrap.dataSecretName && !host.spec?.providerID) {
        const providerID = `metal://${name}`;
        await patch(MetalMachines, key, { metadata: { finalizers: [FINALIZER] }, spec: { providerID } });
        const status = { initialization: { provisioned: true } };
        await patch(MetalMachines, key, { status }, { subresource: 'status' });
        await this.start(machine.metadata.name, machine, providerID);
      }
    }
  }

  protected async start(name: string, machine: Machine, providerID: string) {
    const { workload } = this;
    if (!workload.kube) await workload.boot({ ca: await this.pair('ca'), etcdCa: await this.pair('etcd') });
    await workload.addNode({ name, providerID, version: machine.spec.version });
  }

  protected async pair(purpose: SecretPurpose) {
    const secret = await this.management.get(Secrets, {
      namespace: this.cluster,
      name: secretName(this.cluster, purpose),
    });
    return { cert: secretText(secret, 'tls.crt') ?? '', key: secretText(secret, 'tls.key') ?? '' };
  }
}
