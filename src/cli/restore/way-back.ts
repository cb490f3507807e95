import { argument, listed } from '../../api/text.js';
import type { BackupStanding } from '../../backup/standing.js';
import { hostOutage } from '../../control-plane/model/infrastructure.js';
import type { ControlPlaneState } from '../../control-plane/model/model.js';
import { quorumOf, restoreOf } from '../../control-plane/model/restore.js';
import { hasRoomForSeed, unrestorable } from '../../restore/refusals.js';
import { ageOf } from '../duration.js';

/** For a cluster that has no quorum or does not answer: the cures, best first. */
export function wayBack(s: ControlPlaneState, backup: BackupStanding | undefined, now: number): string[] | undefined {
  if (!s.initialized || !s.etcd || quorumOf(s) === 'held' || restoreOf(s)) return undefined;
  const target = `-n ${argument(s.plane.metadata.namespace)} ${argument(s.cluster?.metadata.name)}`;
  const off = s.replicas.filter((replica) => hostOutage(s, replica)).map(({ name }) => name);
  const first =
    off.length > 0
      ? `Best: power on ${listed(off)}, which the infrastructure reports as down. Once most members run, nothing is lost.`
      : 'Best: find out whether the hosts run, and can be reached. Once most members do, nothing is lost.';
  const point = backup?.recoveryPoint;
  const loss = point && `Writes after ${point} (${ageOf(now - Date.parse(point))} ago) may be lost.`;
  if (!s.distro.seedSpec) return [first, ...rke2Procedure(target, loss)];
  const refusal = unrestorable(s, undefined);
  if (refusal) return [first, `Quorate cannot restore it: ${refusal}.`];
  const flags = [
    !point && '--from-file FILE',
    quorumOf(s) === 'unknown' && '--even-with-quorum',
    !hasRoomForSeed(s) && '--fence-first',
  ];
  return [
    first,
    `If the hosts are gone for good: ${['quorate restore', target, ...flags.filter(Boolean)].join(' ')}`,
    loss
      ? `That destroys every control plane host. ${loss} It shows the exact point, and asks first.`
      : 'That destroys every control plane host. No backup is known, so copy /var/lib/etcd/member/snap/db from one first. It needs a BackupPolicy for its store.',
  ];
}

function rke2Procedure(target: string, loss: string | undefined): string[] {
  return [
    `If the hosts are gone for good, use RKE2's own procedure. Quorate restores no RKE2 cluster.${loss ? ` ${loss}` : ''}`,
    `1. quorate backup get ${target} --with-changes --output-file snapshot.db --secrets-file secrets.json`,
    '2. Pause the Cluster, and stop rke2-server on every server. Copy snapshot.db to one of them.',
    '3. There, take any line "server:" out of /etc/rancher/rke2/config.yaml. Its token must be the one in secrets.json.',
    '4. rke2 server --cluster-reset --cluster-reset-restore-path=snapshot.db --etcd-s3=false, then start rke2-server.',
    "5. Delete the other servers' Machines and Nodes, and resume the Cluster.",
  ];
}
