import type { ContractReference, KubeObject } from '../../src/api/meta.js';

export const VERSION = { old: 'v1.33.4', new: 'v1.34.3' };

const GROUP = {
  core: 'cluster.x-k8s.io',
  plane: 'controlplane.cluster.x-k8s.io',
  bootstrap: 'bootstrap.cluster.x-k8s.io',
  infrastructure: 'infrastructure.cluster.x-k8s.io',
};

type Annotations = Record<string, string>;

interface Named {
  object(group: string, kind: string, spec: object, annotations?: Annotations): KubeObject;
  template(group: string, kind: string, spec: object): KubeObject;
  ref(apiGroup: string, kind: string): ContractReference;
  namespace: KubeObject;
}

/** Every object of a cluster has the name of its namespace. */
function named(name: string): Named {
  const object: Named['object'] = (group, kind, spec, annotations) => ({
    apiVersion: `${group}/v1beta2`,
    kind,
    metadata: { namespace: name, name, annotations },
    spec,
  });
  return {
    object,
    template: (group, kind, spec) => object(group, kind, { template: { spec } }),
    ref: (apiGroup, kind) => ({ apiGroup, kind, name }),
    namespace: { apiVersion: 'v1', kind: 'Namespace', metadata: { name } },
  };
}

/** The provider delays a VM, a Node, etcd or an API server only where this names a duration. */
const inMemory = { backend: { inMemory: {} } };
const nodeRegistration = { kubeletExtraArgs: [{ name: 'max-pods', value: '50' }] };
const kubeadmConfigSpec = {
  clusterConfiguration: { apiServer: { certSANs: ['localhost'] } },
  initConfiguration: { nodeRegistration },
  joinConfiguration: { nodeRegistration },
};

export function plainCluster(name: string, planeAnnotations?: Annotations): KubeObject[] {
  const { object, template, ref, namespace } = named(name);
  const machineTemplate = { spec: { infrastructureRef: ref(GROUP.infrastructure, 'DevMachineTemplate') } };
  const plane = { replicas: 3, version: VERSION.old, machineTemplate, kubeadmConfigSpec };
  return [
    namespace,
    // The provider panics on a DevCluster that has no annotation at all.
    object(GROUP.infrastructure, 'DevCluster', inMemory, { backend: 'inMemory' }),
    template(GROUP.infrastructure, 'DevMachineTemplate', inMemory),
    object(GROUP.plane, 'KubeadmControlPlane', plane, planeAnnotations),
    object(GROUP.core, 'Cluster', {
      controlPlaneRef: ref(GROUP.plane, 'KubeadmControlPlane'),
      infrastructureRef: ref(GROUP.infrastructure, 'DevCluster'),
    }),
    object(GROUP.core, 'MachineHealthCheck', {
      clusterName: name,
      selector: { matchLabels: { 'cluster.x-k8s.io/control-plane': '' } },
      checks: { unhealthyNodeConditions: [{ type: 'Ready', status: 'False', timeoutSeconds: 1 }] },
    }),
  ];
}

/** One worker for `plainCluster`. */
export function poolFor(name: string): KubeObject[] {
  const { object, template, ref } = named(name);
  const spec = {
    clusterName: name,
    version: VERSION.old,
    bootstrap: { configRef: ref(GROUP.bootstrap, 'KubeadmConfigTemplate') },
    infrastructureRef: ref(GROUP.infrastructure, 'DevMachineTemplate'),
  };
  return [
    template(GROUP.bootstrap, 'KubeadmConfigTemplate', { joinConfiguration: { nodeRegistration } }),
    object(GROUP.core, 'MachineDeployment', { clusterName: name, replicas: 1, selector: {}, template: { spec } }),
  ];
}

export function classCluster(name: string): KubeObject[] {
  const { object, template, namespace } = named(name);
  const from = (group: string, kind: string): object => ({
    templateRef: { apiVersion: `${group}/v1beta2`, kind, name },
  });
  const machines = from(GROUP.infrastructure, 'DevMachineTemplate');
  const worker = {
    class: 'worker',
    bootstrap: from(GROUP.bootstrap, 'KubeadmConfigTemplate'),
    infrastructure: machines,
  };
  return [
    namespace,
    template(GROUP.infrastructure, 'DevClusterTemplate', inMemory),
    template(GROUP.infrastructure, 'DevMachineTemplate', inMemory),
    template(GROUP.plane, 'KubeadmControlPlaneTemplate', { kubeadmConfigSpec }),
    template(GROUP.bootstrap, 'KubeadmConfigTemplate', { joinConfiguration: { nodeRegistration } }),
    object(GROUP.core, 'ClusterClass', {
      infrastructure: from(GROUP.infrastructure, 'DevClusterTemplate'),
      controlPlane: { ...from(GROUP.plane, 'KubeadmControlPlaneTemplate'), machineInfrastructure: machines },
      workers: { machineDeployments: [worker] },
    }),
    object(GROUP.core, 'Cluster', {
      topology: {
        classRef: { name },
        version: VERSION.old,
        controlPlane: { replicas: 3 },
        workers: { machineDeployments: [{ class: 'worker', name: 'workers', replicas: 2 }] },
      },
    }),
  ];
}
