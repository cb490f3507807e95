import { listed } from '../../api/text.js';
import { blocked, type Next } from '../../objects/step.js';
import type { ControlPlaneState } from './model.js';
import { isCorrupt, labelOf } from './quorum.js';

/** Any alarm stops every write in the cluster, and with them drains, join tokens and health checks. */
export function alarm({ etcd }: ControlPlaneState): Next | undefined {
  const alarmed = etcd?.known ? etcd.value.members.filter(({ alarms }) => alarms?.length) : [];
  if (alarmed.length === 0) return undefined;
  const kinds = [...new Set(alarmed.flatMap(({ alarms = [] }) => alarms))];
  // A Machine cannot be drained while writes are refused.
  const fix = alarmed.some(isCorrupt)
    ? 'Take a snapshot of a healthy member, remove the corrupt one with etcdctl, run etcdctl alarm disarm, then delete its Machine.'
    : 'Fix its cause, then run etcdctl alarm disarm.';
  const reason = `etcd takes no writes: it has the alarm ${kinds.join(', ')} on ${listed(alarmed.map(labelOf))}. ${fix}`;
  return blocked('EtcdAlarm', reason, { poll: true });
}
