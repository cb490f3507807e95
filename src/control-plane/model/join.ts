import { Annotation, JOINED, Label } from '../../api/names.js';
import { Revocation, recordOf } from '../../api/records.js';
import { isFuture } from '../../objects/clock.js';
import { isTrue } from '../../objects/conditions.js';
import { awaitsHost } from './infrastructure.js';
import type { Observation, Replica } from './model.js';

/** How long kubeadm, once past discovery, may take to add a member by its default timeouts. Image pulls have none, so shorter ones do not shorten it. */
export const JOIN_SETTLES_MS = 10 * 60_000;

/**
 * Whether this Machine's member may still be added or promoted. Until it cannot, the join counts as the one
 * membership change in flight.
 */
export function isJoining(o: Observation, replica: Replica): boolean {
  return joinEndsAt(o, replica) > o.now;
}

/** Infinity while nothing says that the join will end. */
export function joinEndsAt(o: Observation, replica: Replica): number {
  const { machine, config, node, nodeRef, member, deleting } = replica;
  const settlesMs = Math.max(JOIN_SETTLES_MS, (config && o.distro.joinLimitMs?.(config)) ?? 0);
  const hostIsGone = !replica.host && !isHostUnread(o, replica);
  if ((nodeRef || isTrue(machine, JOINED)) && !node && !member?.isLearner) return 0;
  if (node && (!o.etcd || (member && !member.isLearner))) return 0;
  if (deleting && !member && replica.joined) return 0;
  if (node) {
    // A Node can register before its member is added, but the etcd pod comes only after.
    const registered = Date.parse(node.metadata.creationTimestamp ?? '') || 0;
    if (deleting && replica.pods.etcd && !member) return 0;
    if (deleting && o.distro.joinToken) return registered + settlesMs;
    if (deleting) return hostIsGone ? 0 : Infinity;
    // kubeadm labels the Node last, so that label outlasts a member and a pod that were removed afterwards.
    const labelled = node.metadata.labels?.[Label.controlPlaneNode] !== undefined;
    const wasAdded =
      replica.pods.etcd || (labelled && !o.unmatchedMembers.some((unmatched) => unmatched.member.isLearner));
    return wasAdded && !member ? registered + settlesMs : Infinity;
  }
  if (!deleting) return Infinity;
  if ((member && !member.isLearner) || hostIsGone) return 0;
  return (revokedAt(o, replica) ?? Infinity) + settlesMs;
}

export function isHostUnread({ unread }: Observation, { machine }: Replica): boolean {
  return unread.some(({ kind }) => kind === machine.spec.infrastructureRef.kind);
}

/** A revocation does not count for a token that was issued after it. */
export function revokedAt({ distro, now }: Observation, { machine, config }: Replica): number | undefined {
  const revocation = recordOf(machine, Annotation.tokenRevoked, Revocation);
  const at = Date.parse(revocation?.at ?? '');
  return revocation && revocation.token === (config && distro.joinToken?.(config)) && !isFuture(at, now)
    ? at
    : undefined;
}

/** How far a joining Machine has come. */
export function joinStage(o: Observation, replica: Replica): string {
  const { machine, node, member } = replica;
  if (member?.isLearner) return 'its etcd member is still a learner';
  if (node) return 'it has a Node but no etcd member yet';
  if (member) return 'its etcd member votes, but it has no Node yet';
  if (!awaitsHost(o, replica)) return 'its host is booting';
  return machine.spec.bootstrap.dataSecretName ? 'it has no host yet' : 'its boot data is not ready';
}
