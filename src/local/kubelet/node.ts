import { readFileSync } from 'node:fs';
import { availableParallelism, totalmem } from 'node:os';
import type { Address, Node, Taint } from '../../api/core.js';
import type { OwnerReference } from '../../api/meta.js';
import { CLOUD_TAINT } from '../../api/names.js';
import { ignoring } from '../../clients/kube/kube.js';
import { isTrue, timestamp } from '../../objects/conditions.js';
import type { Identity } from '../guest/seed.js';
import type { Api } from './api.js';
import { KUBELET_PORT } from './port-forward.js';

const LEASES = '/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases';
const LEASE_SECONDS = 40;

export interface Registration {
  name: string;
  providerId?: string;
  /** It leaves its provider ID and its IP address to a cloud controller. */
  external: boolean;
  nodeIp?: string;
  labels: Record<string, string>;
  taints: Taint[];
}

/** What kubeadm made of `nodeRegistration`. */
export function readRegistration(hostName: string): Registration {
  const flags = readFileSync('/var/lib/kubelet/kubeadm-flags.env', 'utf8');
  const values = (flag: string): string[] =>
    [...flags.matchAll(new RegExp(`--${flag}=([^\\s"]+)`, 'g'))].flatMap(([, list = '']) => list.split(','));
  return {
    name: values('hostname-override').at(-1) ?? hostName,
    external: values('cloud-provider').at(-1) === 'external',
    nodeIp: values('node-ip').at(-1),
    providerId: values('provider-id').at(-1),
    labels: Object.fromEntries(values('node-labels').map((label) => label.split('='))),
    taints: values('register-with-taints').map((taint) => {
      const [pair = '', effect = ''] = taint.split(':');
      const [key = '', value] = pair.split('=');
      return { key, value, effect };
    }),
  };
}

export async function register(api: Api, identity: Identity, registration: Registration): Promise<OwnerReference> {
  const { name, labels, external } = registration;
  const taints = [
    ...registration.taints,
    ...(external ? [{ key: CLOUD_TAINT, value: 'true', effect: 'NoSchedule' }] : []),
  ];
  const { nodeProviderID = 'Immediate' } = identity;
  const providerID =
    registration.providerId ?? (nodeProviderID === 'Immediate' && !external ? identity.providerId : undefined);
  const created = await api
    .call<Node>('POST', '/api/v1/nodes', {
      metadata: { name, labels: { 'kubernetes.io/hostname': name, 'kubernetes.io/os': 'linux', ...labels } },
      spec: { providerID, taints },
      status: statusOf(identity, registration),
    })
    .catch(ignoring('AlreadyExists'));
  // As a real kubelet does, it takes over a Node of its name with the spec as it is, even one that an earlier host left.
  const { metadata } = created ?? (await reportStatus(api, identity, registration));
  return { apiVersion: 'v1', kind: 'Node', name, uid: metadata.uid ?? '' };
}

/** Renews the Lease, and sets the Node ready again if the controller manager had given up on it. */
export async function heartbeat(
  api: Api,
  identity: Identity,
  registration: Registration,
  node: OwnerReference,
): Promise<void> {
  const { name } = node;
  const renewTime = new Date().toISOString().replace('Z', '000Z');
  const spec = { holderIdentity: name, leaseDurationSeconds: LEASE_SECONDS, renewTime };
  const renewed = await api.call('PATCH', `${LEASES}/${name}`, { spec }).catch(ignoring('NotFound'));
  if (!renewed) await api.call('POST', LEASES, { metadata: { name, ownerReferences: [node] }, spec });
  if (!isTrue(await api.call<Node>('GET', `/api/v1/nodes/${name}`), 'Ready'))
    await reportStatus(api, identity, registration);
}

export function addressesOf({ name, address }: Pick<Identity, 'name' | 'address'>): Address[] {
  return [
    { type: 'InternalIP', address },
    { type: 'Hostname', address: name },
  ];
}

function reportStatus(api: Api, identity: Identity, registration: Registration): Promise<Node> {
  return api.call('PATCH', `/api/v1/nodes/${registration.name}/status`, { status: statusOf(identity, registration) });
}

function statusOf(identity: Identity, { external, nodeIp }: Registration): object {
  const now = timestamp(Date.now());
  const condition = (type: string, status: string, reason: string): object => ({
    type,
    status,
    reason,
    message: 'reported by the stand-in kubelet of a local machine',
    lastHeartbeatTime: now,
    lastTransitionTime: now,
  });
  const capacity = { cpu: String(availableParallelism()), memory: String(totalmem()), pods: '110' };
  return {
    capacity,
    allocatable: capacity,
    // The patch merges these by type, so it leaves the address that a cloud controller has set.
    addresses: addressesOf(identity).filter(({ type }) => type === 'Hostname' || !external || nodeIp),
    conditions: [
      condition('MemoryPressure', 'False', 'KubeletHasSufficientMemory'),
      condition('DiskPressure', 'False', 'KubeletHasNoDiskPressure'),
      condition('PIDPressure', 'False', 'KubeletHasSufficientPID'),
      condition('Ready', 'True', 'KubeletReady'),
    ],
    daemonEndpoints: { kubeletEndpoint: { Port: KUBELET_PORT } },
    nodeInfo: { kubeletVersion: identity.version, operatingSystem: 'linux', osImage: 'Quorate local machine' },
  };
}
