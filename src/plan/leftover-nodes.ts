// Core deletes no Node that it has not linked, none while every Machine is being deleted, and gives up on others.
import { type Node, Nodes } from '../api/core.js';
import { isDeleting } from '../api/objects.js';
import { isA } from '../api/resource.js';
import type { Replica } from '../observe/observation.js';
import { alarm } from './alarms.js';
import { conditionOf, isTrue } from './conditions.js';
import type { Chore } from './housekeeping.js';
import type { Situation } from './situation.js';
import { listed, type Next } from './step.js';

function isSilent(node: Node): boolean {
  return conditionOf(node, 'Ready')?.status === 'Unknown' && !isDeleting(node);
}

/** On a reused host the old Node has the new Machine fail its health check. */
export function nodeChores(s: Situation, { action, machine }: Next): Chore[] {
  if (alarm(s)) return [];
  const deletion = (node: Node, why: string, prerequisite: boolean): Chore[] => [
    {
      name: 'deleteNode',
      summary: `Delete Node ${node.metadata.name}: ${why}`,
      prerequisite,
      workloadWrites: [{ verb: 'delete', object: node }],
    },
  ];
  const leaver = s.replicas.find(({ name }) => name === machine && action === 'releaseMachine');
  if (leaver?.node && leaver.joined && !isDeleting(leaver.node)) {
    if (leaver.unlinked) return deletion(leaver.node, `core does not know it for that of ${leaver.name}`, true);
    if (s.active.length === 0)
      return deletion(leaver.node, 'core leaves it while every Machine is being deleted', true);
  }
  const spent = s.etcd?.known && spentNode(s);
  if (spent) return deletion(spent, 'it would stop the next server of that name', action === 'createMachine');
  // Where core has linked one Machine to an earlier Node, it would do the same to that Machine's successor.
  const decoy = action === 'createMachine' && s.etcd?.known && s.replicas.some(isMislinked) && abandonedNode(s);
  if (decoy) return deletion(decoy, 'core might link the next Machine to it', true);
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

function isMislinked({ node, nodeRef }: Replica): boolean {
  return Boolean(node && nodeRef && nodeRef !== node.metadata.name);
}

/** Core links a Machine to neither of two Nodes that have its provider ID. */
function twinOf(s: Situation, { node }: Replica): Node | undefined {
  const id = isTrue(node, 'Ready') && node?.spec?.providerID;
  return unclaimedNodes(s).find((one) => one.spec?.providerID === id);
}

/** With or without the control plane label, which a join that stopped short never set. */
function unclaimedNodes({ workload, replicas, strayMembers }: Situation): Node[] {
  const nodes = workload.known ? workload.value.filter((object) => isA(Nodes, object)) : [];
  return nodes.filter((node) => ![...replicas, ...strayMembers].some((one) => one.node === node));
}

/** Its server is gone, and it still carries the request to stop. */
function spentNode({ workload, replicas, strayMembers, distro }: Situation): Node | undefined {
  const inUse = [...replicas.filter(({ gone, member }) => !gone || member), ...strayMembers].map(({ node }) => node);
  const nodes = workload.known ? workload.value.filter((object) => isA(Nodes, object)) : [];
  return nodes.find((node) => distro.memberRemoval?.isStopping(node) && !isDeleting(node) && !inUse.includes(node));
}

/** One that nothing ties to a joining Machine, and that may be on its host all the same. */
export function abandonedNode(s: Situation): Node | undefined {
  return unclaimedNodes(s).find(isSilent);
}

/** They hold nothing up. */
export function leftoverNodes({ strayNodes, strayMembers, etcd, joining }: Situation): string | undefined {
  const left = strayNodes.filter((node) => !strayMembers.some((stray) => stray.node === node));
  if (left.length === 0 || etcd?.known === false || joining.length > 0) return undefined;
  return `Control plane Node ${listed(left.map(({ metadata }) => metadata.name))} has no Machine and no etcd member. Delete the Node, or its control plane label.`;
}
