// etcd members and Nodes that no Machine has claimed.

import { type Node, Nodes } from '../../api/core.js';
import { isDeleting } from '../../api/objects.js';
import { isA } from '../../api/resource.js';
import { conditionOf } from '../../objects/conditions.js';
import type { ControlPlaneState, Replica } from './model.js';
import { isRunning, isStateUnknown } from './quorum.js';

/**
 * An unmatched member whose Node has a provider ID is not that of a Machine which has another Node. Without the ID, that other
 * Node may be an earlier Machine's. Without metrics, an unreachable member may be alive. A dead one that has a
 * Node is never removed as an orphan, so its vote would outlast the host.
 */
export function memberThatMayBeItsOwn(
  s: ControlPlaneState,
  replica: Replica,
): ControlPlaneState['unmatchedMembers'][number] | undefined {
  if (replica.member) return undefined;
  return s.unmatchedMembers.find(({ member, node }) => {
    const lasts = isStateUnknown(member) || (node !== undefined && !node.spec?.providerID && !replica.node);
    const mayVote = isRunning(member) || (lasts && !member.isLearner && s.joining.includes(replica));
    return mayVote && !(node?.spec?.providerID && (replica.node || replica.nodeRef));
  });
}

export function isSilent(node: Node): boolean {
  return conditionOf(node, 'Ready')?.status === 'Unknown' && !isDeleting(node);
}

/** With or without the control plane label, which a join that stopped short never set. */
export function unclaimedNodes({ workload, replicas, unmatchedMembers }: ControlPlaneState): Node[] {
  const nodes = workload.known ? workload.value.filter((object) => isA(Nodes, object)) : [];
  return nodes.filter((node) => ![...replicas, ...unmatchedMembers].some((one) => one.node === node));
}

/** One that nothing ties to a joining Machine, and that may be on its host all the same. */
export function abandonedNode(s: ControlPlaneState): Node | undefined {
  return unclaimedNodes(s).find(isSilent);
}
