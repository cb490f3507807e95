import { Nodes, Pods } from '../../../src/api/core.js';
import { ignoring, type Kube } from '../../../src/clients/kube/kube.js';
import type { Address } from './kubelet.js';

const CONTROL_PLANE = 'node-role.kubernetes.io/control-plane';
const COMPONENTS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'etcd'];
/** Upstream's core calls a Node healthy only when it reports these. */
const PRESSURES = ['MemoryPressure', 'DiskPressure', 'PIDPressure'];
const namespace = 'kube-system';

export const RKE2_ETCD = 'etcd.rke2.cattle.io';
/** It keeps a deleted Node until the other servers have removed its member. */
const RKE2_FINALIZER = 'wrangler.cattle.io/managed-etcd-controller';

export interface NodeSpec {
  name: string;
  version?: string;
  providerID?: string;
  rke2?: boolean;
}

/** Writes what a kubelet and its distribution leave in the API for a control plane host that has joined. */
export async function register(
  kube: Kube,
  { name, version, providerID, rke2 }: NodeSpec,
  kubelet: Address,
  memberName = name,
): Promise<void> {
  const node = {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: {
      name,
      labels: {
        'kubernetes.io/hostname': name,
        [CONTROL_PLANE]: rke2 ? 'true' : '',
        ...(rke2
          ? { 'node-role.kubernetes.io/etcd': 'true' }
          : { 'node.kubernetes.io/exclude-from-external-load-balancers': '' }),
      },
      ...(rke2 && {
        annotations: { [`${RKE2_ETCD}/node-name`]: memberName, [`${RKE2_ETCD}/node-address`]: kubelet.host },
        finalizers: [RKE2_FINALIZER],
      }),
    },
    spec: { providerID, taints: rke2 ? [] : [{ key: CONTROL_PLANE, effect: 'NoSchedule' }] },
    status: {
      conditions: [ready('True'), ...PRESSURES.map((type) => ({ ...ready('False'), type }))],
      // The API server would prefer a host name, and could not resolve it.
      addresses: [{ type: 'InternalIP', address: kubelet.host }],
      daemonEndpoints: { kubeletEndpoint: { Port: kubelet.port } },
      nodeInfo: { kubeletVersion: version },
    },
  };
  const { uid } = (await kube.create(Nodes, node)).metadata;
  // Admission adds the not-ready taint, and no controller runs to lift it.
  await kube.patch(Nodes, { name }, { spec: { taints: node.spec.taints } });
  const annotations: Record<string, object> = {
    etcd: { 'kubeadm.kubernetes.io/etcd.advertise-client-urls': `https://${kubelet.host}:2379` },
    'kube-apiserver': { 'kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint': `${kubelet.host}:6443` },
  };
  for (const component of COMPONENTS) {
    const image = `registry.k8s.io/${component}:${component === 'etcd' ? '3.4.16-0' : version}`;
    const pod = {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: {
        namespace,
        name: `${component}-${name}`,
        labels: { component, tier: 'control-plane' },
        annotations: {
          'kubernetes.io/config.mirror': component,
          'kubernetes.io/config.source': 'file',
          ...(!rke2 && annotations[component]),
        },
        ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name, uid: uid ?? '', controller: true }],
      },
      spec: {
        nodeName: name,
        hostNetwork: true,
        terminationGracePeriodSeconds: 0,
        containers: [{ name: component, image }],
      },
    };
    await kube.create(Pods, pod);
    await reportPod(kube, `${component}-${name}`, 'True');
  }
}

async function reportPod(kube: Kube, name: string, status: 'True' | 'False'): Promise<void> {
  const patch = { status: { phase: 'Running', conditions: [ready(status)] } };
  await kube.patch(Pods, { namespace, name }, patch, { subresource: 'status' });
}

export async function reportNode(kube: Kube, name: string, status: 'True' | 'Unknown'): Promise<void> {
  const patch = { status: { conditions: [ready(status)] } };
  await kube.patch(Nodes, { name }, patch, { subresource: 'status' }).catch(ignoring('NotFound'));
}

export async function deregister(kube: Kube, name: string): Promise<void> {
  await kube.delete(Nodes, { name });
  for (const component of COMPONENTS) await kube.delete(Pods, { namespace, name: `${component}-${name}` });
}

function ready(status: 'True' | 'False' | 'Unknown') {
  return { type: 'Ready', status, lastTransitionTime: new Date().toISOString() };
}
