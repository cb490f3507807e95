import { listed } from '../../api/text.js';
import { timestamp } from '../../objects/conditions.js';
import { blocked, type Next, wait } from '../../objects/step.js';
import type { ControlPlaneState } from './model.js';
import { recoveryOf } from './no-space.js';
import { isCorrupt, labelOf } from './quorum.js';

/** Any alarm stops every write in the cluster, and with them drains, join tokens and health checks. */
export function alarm(s: ControlPlaneState): Next | undefined {
  const alarmed = s.etcd?.known ? s.etcd.value.members.filter(({ alarms }) => alarms?.length) : [];
  if (alarmed.length === 0) return undefined;
  const kinds = [...new Set(alarmed.flatMap(({ alarms = [] }) => alarms))];
  const raised = `etcd takes no writes: it has the alarm ${kinds.join(', ')} on ${listed(alarmed.map(labelOf))}.`;
  const recovery = recoveryOf(s);
  if (recovery?.stage === 'pause') {
    const again = `Quorate makes room again at ${timestamp(recovery.retryAt)}.`;
    const why =
      recovery.because === 'alarmIsBack'
        ? `It has come back, and ${again} Look for what writes so much.`
        : `A member that is full still has free pages, and ${again}`;
    return wait('EtcdAlarm', `${raised} ${why}`, { poll: true });
  }
  if (recovery && recovery.stage !== 'blocked')
    return wait('EtcdAlarm', `${raised} Quorate compacts, defragments each member, and disarms it.`, { poll: true });
  // A Machine cannot be drained while writes are refused.
  const fix = alarmed.some(isCorrupt)
    ? 'Take a snapshot of a healthy member, remove the corrupt one with etcdctl, run etcdctl alarm disarm, then delete its Machine.'
    : (recovery?.advice ?? 'Fix its cause, then run etcdctl alarm disarm.');
  return blocked('EtcdAlarm', `${raised} ${fix}`, { poll: true });
}
