import { Pods } from '../../api/core.js';
import { isA } from '../../api/resource.js';
import { listed } from '../../api/text.js';
import { isTrue } from '../../objects/conditions.js';
import { blocked, kubectlDelete, type Next, wait } from '../../objects/step.js';
import type { ControlPlaneState } from '../model/model.js';
import { isRunning, isStateUnknown, labelOf, tally } from '../model/quorum.js';
import { memberThatMayBeItsOwn } from '../model/unclaimed.js';

/** A member is removed only when it is nobody's: not connected, no Machine, no Node, and no pending join. */
export function removeOrphan(s: ControlPlaneState): Next | undefined {
  if (!s.etcd?.known || s.joining.length > 0) return undefined;
  // Where a live member and a Machine have not found each other, a dead member may be a Machine's too.
  if (s.unmatchedMembers.some(({ member }) => isRunning(member)) && s.active.some(({ member }) => !member))
    return undefined;
  const etcd = s.etcd.value;
  const orphan = s.unmatchedMembers.find(({ member, node }) => {
    // Nobody has a word on a learner that never started, and it has no vote to lose.
    const disconnected = member.connected === false || (member.isLearner && isStateUnknown(member));
    return !node && disconnected && member.health !== 'healthy' && tally(etcd, { without: member }).quorate;
  })?.member;
  if (!orphan) return undefined;
  const reason = `Remove etcd member ${labelOf(orphan)}: it is not connected, and has no Machine and no Node.`;
  return { action: 'removeMember', memberId: orphan.id, reason };
}

/** Members and servers that Quorate cannot account for. It changes nothing while it does not know whose they are. */
export function unaccounted(s: ControlPlaneState): Next | undefined {
  const unmatched = s.unmatchedMembers.find(({ member }) => isRunning(member)) ?? s.unmatchedMembers[0];
  if (unmatched) {
    const { member, node } = unmatched;
    const what = `etcd member ${labelOf(member)} belongs to no Machine`;
    const owner = node && s.replicas.find((replica) => memberThatMayBeItsOwn(s, replica) === unmatched);
    if (owner)
      return wait(
        'UnknownMember',
        `${what}, but may be that of ${owner.name}. Check that Node ${node.metadata.name} has that Machine's provider ID.`,
      );
    if (isRunning(member) || member.connected)
      return blocked('UnknownMember', `${what}. Restore its Machine, or remove the member with etcdctl.`, {
        poll: true,
      });
    if (node)
      return blocked(
        'UnknownMember',
        `${what}, but has a Node. If its host is gone for good, run: ${kubectlDelete(node)}`,
      );
    return wait(
      'UnknownMember',
      `${what}, and no metrics say whether it is connected. If its host is gone for good, remove it with etcdctl.`,
      { poll: true },
    );
  }
  // With stacked etcd the members say which servers there are, and the label alone says nothing.
  if (s.etcd || !s.workload.known) return undefined;
  const pods = s.workload.value.filter((object) => isA(Pods, object));
  const running = s.unmatchedNodes
    .filter(
      (node) => isTrue(node, 'Ready') && pods.some(({ metadata }) => metadata.name.endsWith(`-${node.metadata.name}`)),
    )
    .map(({ metadata }) => metadata.name);
  if (running.length === 0) return undefined;
  return wait(
    'UnknownNode',
    `Control plane Node ${listed(running)} belongs to no Machine. Restore the Machine, or delete the Node.`,
  );
}
