import type { Node } from '../../api/core.js';
import { CLOUD_TAINT } from '../../api/names.js';
import { ignoring } from '../../clients/kube/kube.js';
import type { Identity } from '../guest/seed.js';
import type { Api } from './api.js';
import { addressesOf } from './node.js';

/** Long enough for a join to end, and for every controller to see the Node without its provider ID. */
export const CLOUD_CONTROLLER_DELAY_MS = 10_000;

/** What a cloud controller manager does for a new Node: it sets the provider ID, and then the addresses. */
export async function initializeNode(api: Api, identity: Identity, name: string): Promise<void> {
  const path = `/api/v1/nodes/${name}`;
  const node = await api.call<Node>('GET', path).catch(ignoring('NotFound'));
  if (!node) return;
  // Once it is set, the API server refuses to change it.
  if (!node.spec?.providerID) await api.call('PATCH', path, { spec: { providerID: identity.providerId } });
  await api.call('PATCH', `${path}/status`, { status: { addresses: addressesOf(identity) } });
}

/** Only a control plane machine has it. */
export const ADMIN_KUBECONFIG = '/etc/kubernetes/admin.conf';

/** A Node may not change its own taints, so the control plane machines do this for every Node that has been initialised. */
export async function liftTaints(admin: Api): Promise<void> {
  const { items } = await admin.call<{ items: Node[] }>('GET', '/api/v1/nodes?resourceVersion=0');
  for (const { metadata, spec: { providerID, taints = [] } = {}, status } of items) {
    const initialized = providerID && status?.addresses?.some(({ type }) => type === 'InternalIP');
    if (!initialized || !taints.some(({ key }) => key === CLOUD_TAINT)) continue;
    await admin.call('PATCH', `/api/v1/nodes/${metadata.name}`, {
      metadata: { resourceVersion: metadata.resourceVersion },
      spec: { taints: taints.filter(({ key }) => key !== CLOUD_TAINT) },
    });
  }
}
