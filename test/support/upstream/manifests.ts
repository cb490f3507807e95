export const VERSION = { old: 'v1.33.4', new: 'v1.34.3' };

const GROUP = {
  core: 'cluster.x-k8s.io',
  plane: 'controlplane.cluster.x-k8s.io',
  bootstrap: 'bootstrap.cluster.x-k8s.io',
  infrastructure: 'infrastructure.cluster.x-k8s.io',
};

/** Every object of a story has the name of its namespace. */
function named(name: string) {
  const object = (group: string, kind: string, spec: object, annotations?: object) => ({
    apiVersion: `${group}/v1beta2`,
    kind,
    metadata: { namespace: name, name, annotations },
    spec,
  });
  return {
    object,
    template: (group: string, kind: string, spec: object) => object(group, kind, { template: { spec } }),
    ref: (apiGroup: string, kind: string) => ({ apiGroup, kind, name }),
    namespace: { apiVersion: 'v1', kind: 'Namespace', metadata: { name } },
  };
}

const inMemory = { backend: { inMemory: {} } };
const nodeRegistration = { kubeletExtraArgs: [{ name: 'max-pods', value: '50' }] };
const kubeadmConfigSpec = {
  clusterConfiguration: { apiServer: { certSANs: ['localhost'] } },
  initConfiguration: { nodeRegistration },
  joinConfiguration: { nodeRegistration },
};

export function plainCluster(name: string, planeAnnotations?: object) {
  const { object, template, ref, namespace } = named(name);
  const machineTemplate = { spec: { infrastructureRef: ref(GROUP.infrastructure, 'DevMachineTemplate') } };
  const plane = { replicas: 3, version: VERSION.old, machineTemplate, kubeadmConfigSpec };
  return [
    namespace,
    object(GROUP.infrastructure, 'DevCluster', inMemory),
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

export function classCluster(name: string) {
  const { object, template, namespace } = named(name);
  const from = (group: string, kind: string) => ({ templateRef: { apiVersion: `${group}/v1beta2`, kind, name } });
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
