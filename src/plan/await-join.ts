import type { Replica } from '../observe/observation.js';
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
  const { machine, oldNode } = replica;
  const stray = memberThatMayBeItsOwn(s, replica);
  if (stray?.node)
    return `Do not delete it: etcd member ${labelOf(stray.member)} may be its own, on Node ${stray.node.metadata.name}. Check that the Node and the Machine have the same provider ID.`;
  const retry = `read its boot log and run: ${kubectlDelete(machine)}`;
  if (oldNode)
    return `An earlier Machine's Node may be in its way, which goes with: ${kubectlDelete(oldNode)}. If it still never joins, ${retry}`;
  if (!awaitsHost(replica) || !machine.spec.bootstrap.dataSecretName) return `If it never does, ${retry}`;
  const freeing = s.outdated.length > 0 && s.active.length > 3 ? ', or delete an outdated Machine to free one' : '';
  return `If its ${machine.spec.infrastructureRef.kind} finds none, add a host${freeing}. If it has one and never joins, ${retry}`;
}
