// etcd members and Nodes that no Machine has claimed.

import { type Node, Nodes } from '../../api/core.js';
import { isDeleting } from '../../api/objects.js';
import { isA } from '../../api/resource.js';
import { conditionOf } from '../../objects/conditions.js';
import { type Next, wait } from '../../objects/step.js';
import type { ControlPlaneState, Replica } from './model.js';
import { isRunning, isStateUnknown } from './quorum.js';

/** The node controller takes up to 50 s to call a kubelet silent, and looks every 5 s. */
const SILENCE_MS = 60_000;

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

export function isMislinked({ node, nodeRef }: Replica): boolean {
  return Boolean(node && nodeRef && nodeRef !== node.metadata.name);
}

/**
 * A Machine that was released without a read leaves its Node, which is deleted only once it is silent. Where core has linked
 * one Machine to such a Node, it would do the same to each successor that comes sooner.
 */
export function awaitSilence(s: ControlPlaneState): Next | undefined {
  const { plane, replicas, etcd, now } = s;
  if (!etcd?.known || !replicas.some(isMislinked)) return undefined;
  const left = unclaimedNodes(s).find(
    (node) => s.unmatchedNodes.includes(node) && !isSilent(node) && !isDeleting(node),
  );
  const changes = ['ScalingUp', 'ScalingDown'].map(
    (type) => Date.parse(conditionOf(plane, type)?.lastTransitionTime ?? '') || 0,
  );
  const goneAt = (plane.status?.replicas ?? 0) > replicas.length ? now : Math.max(...changes);
  const until = goneAt + SILENCE_MS;
  if (!left || goneAt > now || now >= until) return undefined;
  const reason = `Waiting up to a minute for the kubelet of Node ${left.metadata.name} to fall silent: it has no Machine, and core might link the next one to it.`;
  return wait('LeftoverNode', reason, { until });
}
