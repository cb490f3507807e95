// What a kubeadm cluster serves. The filler brings each object to the size that a real one has, since size costs memory.
import { stringify } from 'yaml';
import type { KubeObject } from '../../../src/api/meta.js';
import { Label } from '../../../src/api/names.js';
import { ROLE_BINDINGS } from '../../../src/control-plane/distros/kubeadm/workload-updates.js';
import { timestamp } from '../../../src/objects/conditions.js';

const namespace = 'kube-system';
const COMPONENTS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'etcd'];

function several<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index));
}

function managedFields(count: number): object[] {
  const fieldsV1 = Object.fromEntries(several(count, (index) => [`f:some-field-${index}`, { '.': {}, 'f:name': {} }]));
  return [{ manager: 'kubelet', operation: 'Update', fieldsV1 }];
}

function conditions(types: string[]): object[] {
  return types.map((type) => ({ type, status: 'True', reason: type, lastTransitionTime: timestamp(Date.now()) }));
}

function podSpec(name: string, image: string, nodeName?: string): object {
  const command = several(25, (index) => `--flag-${index}-of-${name}=/etc/kubernetes/pki/${nodeName}.crt`);
  const volumes = several(5, (index) => ({ name: `volume-${index}`, hostPath: { path: `/etc/kubernetes/${index}` } }));
  return { nodeName, volumes, containers: [{ name, image, command }] };
}

function object(apiVersion: string, kind: string, metadata: object, rest: object): KubeObject {
  const stamps = { uid: crypto.randomUUID(), creationTimestamp: timestamp(Date.now()) };
  return { apiVersion, kind, metadata: { ...stamps, ...metadata }, ...rest } as KubeObject;
}

export function objectsOfHost(name: string, version: string): KubeObject[] {
  const labels = { [Label.controlPlaneNode]: '', 'kubernetes.io/hostname': name };
  const node = object(
    'v1',
    'Node',
    { name, labels, managedFields: managedFields(50) },
    {
      spec: { providerID: `bench://${name}`, taints: [{ key: Label.controlPlaneNode, effect: 'NoSchedule' }] },
      status: {
        conditions: conditions(['Ready', 'NetworkAvailable', 'MemoryFree', 'DiskFree', 'PIDsFree']),
        nodeInfo: { kubeletVersion: version },
        images: several(15, (index) => ({ names: [`example.org/image-${index}@sha256:${name.padEnd(64, '0')}`] })),
      },
    },
  );
  const pods = COMPONENTS.map((component) =>
    object(
      'v1',
      'Pod',
      {
        namespace,
        name: `${component}-${name}`,
        labels: { tier: 'control-plane', component },
        managedFields: managedFields(70),
      },
      {
        spec: podSpec(component, `example.org/${component}:${version}`, name),
        status: { phase: 'Running', conditions: conditions(['Initialized', 'Ready', 'ContainersReady', 'Scheduled']) },
      },
    ),
  );
  return [...pods, node];
}

export function objectsOfCluster(version: string, uid: string): KubeObject[] {
  const workload = (kind: string, name: string, tag: string): KubeObject =>
    object(
      'apps/v1',
      kind,
      { namespace, name, managedFields: managedFields(50) },
      { spec: { template: { spec: podSpec(name, `example.org/${name}:${tag}`) } } },
    );
  const configuration = {
    apiVersion: 'kubeadm.k8s.io/v1beta4',
    kind: 'ClusterConfiguration',
    kubernetesVersion: version,
  };
  const data = { ClusterConfiguration: stringify(configuration) };
  return [
    object('v1', 'Namespace', { name: namespace, uid }, {}),
    object('v1', 'ConfigMap', { namespace, name: 'kubeadm-config' }, { data }),
    workload('Deployment', 'coredns', 'v1.12.0'),
    workload('DaemonSet', 'kube-proxy', version),
    ...ROLE_BINDINGS,
  ];
}
