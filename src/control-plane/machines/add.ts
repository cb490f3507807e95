import { blocked, type Next, wait } from '../../objects/step.js';
import { allowedSpec, specOf } from '../model/allowed-spec.js';
import { awaitUpdate, isUpdating } from '../model/in-place.js';
import type { ControlPlaneState } from '../model/model.js';
import { votersOf } from '../model/quorum.js';
import { awaitProof } from '../model/restore.js';
import { awaitSilence } from '../model/unclaimed.js';
import { domainForNewMachine } from './placement.js';
import { cannotMake } from './replacement.js';

/** The one place that asks for a Machine. The caller has seen to it that etcd can take a member. */
export function addMachine(s: ControlPlaneState, why: string, spec = allowedSpec(s)): Next {
  const { desired, cluster } = s;
  const obstacle = awaitProof(s) ?? cannotMake(s, spec);
  if (obstacle) return obstacle;

  // A join that fails must not cost quorum beside an update, and the update may still have to read kubeadm-config.
  const updating = s.active.find(isUpdating);
  const raisesQuorum = s.etcd?.known && votersOf(s.etcd.value).length % 2 === 1;
  if (updating && (raisesQuorum || specOf(s, updating).stamp !== spec.stamp))
    return awaitUpdate(s, updating, ' A Machine is added afterwards.');

  if (s.replicas.length >= desired.replicas + desired.maxSurge)
    return blocked(
      'NoRoom',
      `A Machine is needed, but ${s.replicas.length} exist, which is all that spec.replicas and maxSurge allow. Raise one of them.`,
    );

  // A voter can answer for itself while another member has no connection to it.
  const cutOff = s.replicas.find(({ member }) => member?.connected === false && !member.isLearner);
  if (cutOff)
    return wait(
      'VoterDisconnected',
      `etcd adds no member while it has no connection to that of ${cutOff.name}. Check the network between the hosts.`,
      { poll: true },
    );

  // The bootstrap provider goes by the Cluster's status, and would render `init` a second time.
  if (s.replicas.length > 0 && !cluster?.status?.initialization?.controlPlaneInitialized)
    return wait(
      'ClusterStatus',
      `Waiting for Cluster ${cluster?.metadata.name} to report its control plane initialised. Check that its controller runs.`,
    );

  const leftover = awaitSilence(s);
  if (leftover) return leftover;

  const failureDomain = domainForNewMachine(s);
  const where = failureDomain ? ` in ${failureDomain}` : '';
  const like = spec.sibling?.name;
  const how = like ? ` It is made like ${like}, since the change of the spec has to wait.` : '';
  const reason = `Create a ${spec.desired.version} Machine${where}: ${why}.${how}`;
  return { action: 'createMachine', failureDomain, like, reason };
}
