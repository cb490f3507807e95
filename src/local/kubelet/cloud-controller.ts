import type { Node } from '../../api/core.js';
import { ignoring } from '../../kube/kube.js';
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
