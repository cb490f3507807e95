import { type Node, Nodes } from '../api/core.js';
import { isA } from '../api/resource.js';
import type { Replica } from '../observe/observation.js';
import { conditionOf } from './conditions.js';
import { awaitsHost } from './infrastructure.js';
import { joinEndsAt, joinStage } from './join.js';
import { labelOf } from './quorum.js';
import type { Situation } from './situation.js';
import { kubectlDelete, type Next, wait } from './step.js';
import { memberThatMayBeItsOwn } from './strays.js';

export function awaitJoin(s: Situation, replica: Replica): Next {
  const obstacle = replica.machine.spec.bootstrap.dataSecretName ? undefined : s.distro.joinObstacle?.(s);
  return wait(
    'Join',
    `Waiting for ${replica.name} to join: ${joinStage(replica)}. ${obstacle ?? joinAdvice(s, replica)}`,
    {
      since: replica.createdAt,
      until: joinEndsAt(s, replica),
      // Every other stage ends with a change that is watched. An obstacle may end with time.
      poll: Boolean(obstacle ?? replica.node ?? replica.member),
    },
  );
}

export function joinAdvice(s: Situation, replica: Replica): string {
  const { machine } = replica;
  const stray = memberThatMayBeItsOwn(s, replica);
  if (stray?.node)
    return `Do not delete it: etcd member ${labelOf(stray.member)} may be its own, on Node ${stray.node.metadata.name}. Check that the Node and the Machine have the same provider ID.`;
  const oldNode = replica.oldNode ?? (replica.node ? undefined : abandonedNode(s));
  const freeing = s.outdated.length > 0 && s.active.length > 3 ? ', or delete an outdated Machine to free one' : '';
  const hostless = awaitsHost(replica) && machine.spec.bootstrap.dataSecretName;
  return [
    hostless && `If its ${machine.spec.infrastructureRef.kind} finds no host, add a host${freeing}.`,
    oldNode && `An earlier Machine's Node may be in its way, and goes with: ${kubectlDelete(oldNode)}.`,
    `If it never joins, read its boot log and run: ${kubectlDelete(machine)}`,
  ]
    .filter(Boolean)
    .join(' ');
}

/** A reused host has its name again, which RKE2 refuses. */
function abandonedNode({ workload, replicas }: Situation): Node | undefined {
  const nodes = workload.known ? workload.value.filter((object) => isA(Nodes, object)) : [];
  return nodes.find(
    (node) => conditionOf(node, 'Ready')?.status === 'Unknown' && !replicas.some((one) => one.node === node),
  );
}
