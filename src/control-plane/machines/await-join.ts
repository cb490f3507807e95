import { Annotation } from '../../api/names.js';
import { Remediation, recordOf } from '../../api/records.js';
import { isTrue } from '../../objects/conditions.js';
import { blocked, kubectlDelete, type Next, wait } from '../../objects/step.js';
import { allowCommand, allowedSpec } from '../model/allowed-spec.js';
import { showsNoHost, signOfJoin } from '../model/infrastructure.js';
import { joinEndsAt, joinStage } from '../model/join.js';
import type { ControlPlaneState, Replica } from '../model/model.js';
import { labelOf } from '../model/quorum.js';
import { abandonedNode, memberThatMayBeItsOwn } from '../model/unclaimed.js';

/** A health check ends each of these waits, but not the run of them. */
const MAX_RETRIES = 3;

export function awaitJoin(s: ControlPlaneState, replica: Replica): Next {
  const { name, machine, createdAt, node, member } = replica;
  const obstacle = machine.spec.bootstrap.dataSecretName ? undefined : s.distro.joinObstacle?.(s);
  const reason = `Waiting for ${name} to join: ${joinStage(s, replica)}. ${obstacle ?? joinAdvice(s, replica)}`;
  // Every other stage ends with a change that is watched. An obstacle may end with time.
  const poll = Boolean(obstacle ?? node ?? member) || isTrue(replica.oldNode, 'Ready');
  const retries = recordOf(machine, Annotation.remediationFor, Remediation)?.retryCount ?? 0;
  if (retries >= MAX_RETRIES)
    return blocked('Join', `The last ${retries} replacements have failed. ${reason}`, { poll });
  return wait('Join', reason, { since: createdAt, until: joinEndsAt(s, replica), poll });
}

export function joinAdvice(s: ControlPlaneState, replica: Replica): string {
  const { machine } = replica;
  const unmatched = memberThatMayBeItsOwn(s, replica);
  if (unmatched?.node)
    return `Do not delete it: etcd member ${labelOf(unmatched.member)} may be its own, on Node ${unmatched.node.metadata.name}. Check that the Node and the Machine have the same provider ID.`;
  const oldNode = replica.oldNode ?? (replica.node ? undefined : abandonedNode(s));
  // With fewer voters, a deletion is held until this Machine has joined.
  const freeing = s.outdated.length > 0 && s.active.length > 3 ? ', or delete an outdated Machine to free one' : '';
  const hostless = showsNoHost(replica) && machine.spec.bootstrap.dataSecretName;
  const [sign, { kind }] = [signOfJoin(s), machine.spec.infrastructureRef];
  const sentences = [
    hostless &&
      (sign
        ? `etcd member ${labelOf(sign)} is taken for its own. If its ${kind} has no host, remove that member with etcdctl.`
        : `If its ${kind} finds no host, add a host${freeing}.`),
    oldNode && `An earlier Machine's Node may be in its way, and goes with: ${kubectlDelete(oldNode)}.`,
    allowedSpec(s).sibling &&
      `It lacks a change of the spec that has to wait. If it needs that to join, run: ${allowCommand(s)}.`,
    `If it never joins, read its boot log and run: ${kubectlDelete(machine)}`,
  ];
  return sentences.filter(Boolean).join(' ');
}
