import { CLOUD_TAINT } from '../../api/names.js';
import { listed } from '../../api/text.js';
import type { Replica } from './model.js';

/** The API server then dials the kubelet by its host name, which seldom resolves. */
export function awaitsAddress({ node, member }: Replica): boolean {
  if (!node || (member && member.health !== 'unknown')) return false;
  const { addresses = [] } = node.status ?? {};
  const tainted = node.spec?.taints?.some(({ key }) => key === CLOUD_TAINT) ?? false;
  return addresses.every(({ type }) => type === 'Hostname') && (tainted || addresses.length > 0);
}

/** Why no tunnel opens to the etcd members of these Machines, where their Nodes show it. */
export function addressAdvice(replicas: Replica[]): string | undefined {
  const names = replicas.filter(awaitsAddress).map(({ node }) => node?.metadata.name ?? '');
  if (names.length === 0) return undefined;
  const nodes = names.length > 1 ? `Nodes ${listed(names)} have` : `Node ${names[0]} has`;
  return `${nodes} no IP address, so no tunnel to etcd opens there. With --cloud-provider=external, run the cloud controller, or give the kubelet --node-ip before it first registers.`;
}
