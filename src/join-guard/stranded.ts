import type { Node } from '../api/core.js';
import { KubeOneLabel, type KubeOneMachine } from '../api/kubeone.js';
import { Label } from '../api/names.js';
import { isDeleting } from '../api/objects.js';
import { GuardLabel } from '../api/temporal/join-guard.js';
import { createdAt, markOf, type Pool, waitingIn } from './pool.js';

const REPLACED_AT_ONCE = 2;

/** The Machines that were already waiting while the token was dead, oldest first. A node fetches its token once. */
export function strandedIn(pool: Pool): KubeOneMachine[] {
  const repairedAt = markOf(pool, GuardLabel.repairedAt) ?? 0;
  return waitingIn(pool)
    .filter((machine) => createdAt(machine) <= repairedAt && !machine.status?.versions?.kubelet)
    .sort((a, b) => createdAt(a) - createdAt(b) || a.metadata.name.localeCompare(b.metadata.name));
}

/** A replacement counts until it has joined, so a fault that was never the token's costs only a few servers. */
export function hasRoomToReplace(pool: Pool): boolean {
  const repairedAt = markOf(pool, GuardLabel.repairedAt) ?? 0;
  const leaving = pool.machines.filter(isDeleting);
  const coming = waitingIn(pool).filter((machine) => createdAt(machine) > repairedAt);
  return leaving.length + coming.length < REPLACED_AT_ONCE;
}

/** `nodeRef` is set some time after a Node registers, and not at all while machine-controller is down. */
export function mayHaveNode(machine: KubeOneMachine, nodes: Node[]): boolean {
  const { metadata, spec, status } = machine;
  const addresses = status?.addresses?.map(({ address }) => address) ?? [];
  const names = [metadata.name, spec?.metadata?.name, ...addresses];
  return nodes.some((node) => {
    const { name, labels = {} } = node.metadata;
    const owner = labels[KubeOneLabel.nodeOwner];
    const unclaimed = owner === undefined && labels[Label.controlPlaneNode] === undefined;
    return (
      owner === metadata.uid ||
      names.includes(name) ||
      names.includes(name.split('.')[0]) ||
      (!!spec?.providerID && spec.providerID.toLowerCase() === node.spec?.providerID?.toLowerCase()) ||
      node.status?.addresses?.some(({ address }) => addresses.includes(address)) ||
      (unclaimed && createdAt(node) >= createdAt(machine))
    );
  });
}
