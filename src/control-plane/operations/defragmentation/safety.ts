// A member serves nothing while it defragments, so each one is planned as the loss of that voter.

import type { Member } from '../../../api/etcd.js';
import { progressOf } from '../../../rollout-policy/turn.js';
import { backupsUnread, isSnapshotRunning } from '../../model/backup.js';
import { unhealthyReason } from '../../model/health.js';
import type { ControlPlaneState } from '../../model/model.js';
import { hasNoSpace, hasOtherAlarm, recoveryRecordOf, silentVoter } from '../../model/no-space.js';
import { labelOf } from '../../model/quorum.js';

/** How long after its last step the recovery from NOSPACE waits for a snapshot. That backup then gives way. */
const SNAPSHOT_GRACE_MS = 30_000;

/** Why waiting would not help. */
export function refusal(s: ControlPlaneState): string | undefined {
  if (!s.etcd) return 'etcd is external, and Quorate does not manage it.';
  if (!s.etcd.known || hasNoSpace(s) || s.desired.replicas >= 3) return undefined;
  return 'With fewer than 3 replicas the API would be down meanwhile. Scale up first, or run etcdctl defrag when an outage is acceptable.';
}

/** Why no member may be defragmented now, whatever calls for it. */
export function obstacle(s: ControlPlaneState): string | undefined {
  if (!s.etcd?.known) return 'etcd is unreachable';
  if (isSnapshotRunning(s) && !isSnapshotOverdue(s)) return 'a backup is reading a snapshot';
  const unread = hasNoSpace(s) ? undefined : backupsUnread(s);
  if (unread) return `a backup may be reading a snapshot, and its status could not be read: ${unread}`;
  // No drain, join or repair can end before a full etcd has room again.
  if (hasNoSpace(s) && !hasOtherAlarm(s)) {
    const silent = silentVoter(s);
    return silent && `the etcd member of ${silent.name} does not answer`;
  }
  if (s.joining[0]) return `${s.joining[0].name} is joining`;
  const updating = s.replicas.find(({ update }) => update);
  if (updating) return `${updating.name} is being updated in place`;
  if (s.unmatchedMembers[0]) return `etcd member ${labelOf(s.unmatchedMembers[0].member)} has no Machine`;
  const voters = s.replicas.filter(({ member }) => member);
  const weak = voters.find(({ member, node }) => !node || !member || !isHealthyVoter(member));
  if (weak) return `the etcd member of ${weak.name} is not a healthy voter`;
  // It would start the soak again, and use up the progress deadline.
  if (['rolling', 'proving'].includes(progressOf(s.plane)?.phase ?? '')) return 'a policy is rolling out a change';
  if (s.active.length < s.replicas.length) return 'a Machine is leaving';
  if (s.active.length !== s.desired.replicas)
    return `there are ${s.active.length} Machines for ${s.desired.replicas} replicas`;
  const unhealthy = s.active.find((replica) => unhealthyReason(s, replica));
  return unhealthy && `${unhealthy.name} is unhealthy: ${unhealthyReason(s, unhealthy)}`;
}

function isSnapshotOverdue(s: ControlPlaneState): boolean {
  const waited = s.now - Date.parse(recoveryRecordOf(s)?.at ?? '');
  return hasNoSpace(s) && !(Math.abs(waited) < SNAPSHOT_GRACE_MS);
}

function isHealthyVoter({ health, connected, isLearner, alarms = [] }: Member): boolean {
  return health === 'healthy' && connected !== false && !isLearner && alarms.length === 0;
}
