// Core deletes no Node that it has not linked, none while every Machine is being deleted, and gives up on others.

import { type Node, Nodes } from '../../api/core.js';
import { isDeleting } from '../../api/objects.js';
import { isA } from '../../api/resource.js';
import { listed } from '../../api/text.js';
import { isTrue } from '../../objects/conditions.js';
import type { Next } from '../../objects/step.js';
import { alarm } from '../model/alarms.js';
import type { ControlPlaneState, Housekeeping, Replica } from '../model/model.js';
import { abandonedNode, isMislinked, isSilent, unclaimedNodes } from '../model/unclaimed.js';

/** On a reused host the old Node has the new Machine fail its health check. */
export function nodeTasks(s: ControlPlaneState, { action, machine }: Next): Housekeeping[] {
  if (alarm(s)) return [];
  const deletion = (node: Node, why: string, prerequisite: boolean): Housekeeping[] => {
    const effects: Housekeeping['effects'] = [{ verb: 'delete', object: node, inWorkload: true }];
    return [{ name: 'deleteNode', summary: `Delete Node ${node.metadata.name}: ${why}`, prerequisite, effects }];
  };
  const departing = s.replicas.find(({ name }) => name === machine && action === 'releaseMachine');
  if (departing?.node && departing.joined && !isDeleting(departing.node)) {
    if (departing.unlinked)
      return deletion(departing.node, `core does not know it for that of ${departing.name}`, true);
    if (s.active.length === 0)
      return deletion(departing.node, 'core leaves it while every Machine is being deleted', true);
  }
  const spent = s.etcd?.known && spentNode(s);
  if (spent) return deletion(spent, 'it would stop the next server of that name', action === 'createMachine');
  // Where core has linked one Machine to an earlier Node, it would do the same to that Machine's successor.
  const abandoned = action === 'createMachine' && s.etcd?.known && s.replicas.some(isMislinked) && abandonedNode(s);
  if (abandoned) return deletion(abandoned, 'core might link the next Machine to it', true);
  // Only etcd's list shows that it is no restored Machine's own.
  return s.active
    .flatMap((replica) => {
      const old = (s.etcd && !replica.member && replica.oldNode) || twinOf(s, replica);
      return old && isSilent(old)
        ? deletion(old, `an earlier Machine has left it on the host of ${replica.name}`, false)
        : [];
    })
    .slice(0, 1);
}

/** Core links a Machine to neither of two Nodes that have its provider ID. */
function twinOf(s: ControlPlaneState, { node }: Replica): Node | undefined {
  const id = isTrue(node, 'Ready') && node?.spec?.providerID;
  return unclaimedNodes(s).find((one) => one.spec?.providerID === id);
}

/** Its server is gone, and it still carries the request to stop. */
function spentNode({ workload, replicas, unmatchedMembers, distro }: ControlPlaneState): Node | undefined {
  const inUse = [...replicas.filter(({ gone, member }) => !gone || member), ...unmatchedMembers].map(
    ({ node }) => node,
  );
  const nodes = workload.known ? workload.value.filter((object) => isA(Nodes, object)) : [];
  return nodes.find((node) => distro.memberRemoval?.isStopping(node) && !isDeleting(node) && !inUse.includes(node));
}

/** They hold nothing up. */
export function leftoverNodes(s: ControlPlaneState): string | undefined {
  const { unmatchedNodes, unmatchedMembers, etcd, joining } = s;
  const left = unmatchedNodes.filter((node) => !unmatchedMembers.some((unmatched) => unmatched.node === node));
  if (left.length === 0 || etcd?.known === false || joining.length > 0) return undefined;
  return `Control plane Node ${listed(left.map(({ metadata }) => metadata.name))} has no Machine and no etcd member. Delete the Node, or its control plane label.`;
}
