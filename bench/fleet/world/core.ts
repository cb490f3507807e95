import { Clusters } from '../../../src/api/cluster.js';
import { KubeadmConfigs } from '../../../src/api/kubeadm-config.js';
import { type Machine, Machines } from '../../../src/api/machine.js';
import { Finalizer, HookPrefix } from '../../../src/api/names.js';
import { asController, isDeleting } from '../../../src/api/objects.js';
import { ProviderObject } from '../../../src/api/provider.js';
import { namespaced } from '../../../src/api/resource.js';
import type { Informer } from '../../../src/clients/kube/informer.js';
import { ignoring, type Kube } from '../../../src/clients/kube/kube.js';
import { same } from '../../../src/objects/compare.js';
import { type DesiredCondition, isTrue, newCondition, withConditions } from '../../../src/objects/conditions.js';
import type { Network } from './network.js';

const API_VERSION = 'infrastructure.cluster.x-k8s.io/v1beta2';
export const Hosts = namespaced(API_VERSION, 'BenchMachine', ProviderObject);
export const HostTemplates = namespaced(API_VERSION, 'BenchMachineTemplate', ProviderObject);
export const STATUS = { subresource: 'status' } as const;

/** Plays Cluster API's core and its providers, with hosts that take no time. Returns its failures, as they happen. */
export function playCore(management: Kube, machines: Informer<Machine>, network: Network): unknown[] {
  const failures: unknown[] = [];
  const queues = new Map<string, Promise<unknown>>();

  async function judge(machine: Machine, desiredConditions: DesiredCondition[]): Promise<void> {
    const status = {
      nodeRef: { name: machine.metadata.name },
      conditions: withConditions(machine, desiredConditions, Date.now()),
    };
    if (!same(status.conditions, machine.status?.conditions))
      await management.patch(Machines, machine.metadata, { status }, STATUS);
  }

  async function bringUp(machine: Machine): Promise<void> {
    const { metadata, spec } = machine;
    const { namespace, name } = metadata;
    const cluster = network.cluster(spec.clusterName);
    cluster.addHost(name, spec.version ?? '');
    if (spec.providerID) {
      const ready = (spec.readinessGates ?? []).every(({ conditionType }) => isTrue(machine, conditionType));
      return judge(
        machine,
        ['Ready', 'Available'].map((type) => newCondition(type, ready, type)),
      );
    }
    const owned = { metadata: { ownerReferences: [asController(machine)] } };
    await Promise.all([Hosts, KubeadmConfigs].map((parts) => management.patch(parts, { namespace, name }, owned)));
    const status = { initialization: { controlPlaneInitialized: true } };
    if (cluster.hosts.size === 1)
      await management.patch(Clusters, { namespace, name: spec.clusterName }, { status }, STATUS);
    await management.patch(
      Machines,
      { namespace, name },
      {
        metadata: { finalizers: [Finalizer.machine] },
        spec: { providerID: `bench://${name}`, bootstrap: { dataSecretName: name } },
      },
    );
  }

  async function takeDown(machine: Machine): Promise<void> {
    const { namespace, name, annotations = {} } = machine.metadata;
    if (Object.keys(annotations).some((key) => key.startsWith(HookPrefix.preTerminate)))
      return judge(machine, [newCondition('Deleting', true, 'WaitingForPreTerminateHook')]);
    network.cluster(machine.spec.clusterName).removeHost(name);
    await Promise.all([Hosts, KubeadmConfigs].map((parts) => management.delete(parts, { namespace, name })));
    await management.patch(Machines, machine.metadata, { metadata: { finalizers: null } });
  }

  machines.onChange(({ object: { metadata }, after }) => {
    if (!after) return void queues.delete(metadata.name);
    const reconcile = (): Promise<void> | undefined =>
      // A later version has a turn of its own, and so does whatever causes a conflict.
      machines.get(metadata) === after ? (isDeleting(after) ? takeDown : bringUp)(after) : undefined;
    const turn = (queues.get(metadata.name) ?? Promise.resolve())
      .then(reconcile)
      .catch(ignoring('Conflict'))
      .catch(ignoring('NotFound'))
      .catch((error) => failures.push(error));
    queues.set(metadata.name, turn);
  });
  return failures;
}
