import { isDeleting } from '../api/objects.js';
import { conditionOf } from '../plan/conditions.js';
import { type Group, type Summary, summaryOf } from '../view/summary.js';

export interface Settling {
  summary: Summary;
  /** Absent while it is on its way. */
  outcome?: 'settled' | 'blocked' | 'gone';
}

/** How far a control plane or a pool is with a generation of its spec, or with a later one that replaced it. */
export function settlingOf(group: Group, generation: number): Settling {
  const { generation: present = 0 } = group.metadata;
  const found = summaryOf(group, []);
  const { reason } = found;
  // The edit that is waited for may be the very one that mends a block, or ends a wait.
  const stale = ['Blocked', 'Waiting', 'StepFailed'].some((type) => {
    const hold = conditionOf(group, type);
    return hold?.status === 'True' && [type, hold.reason].includes(reason) && hold.observedGeneration !== present;
  });
  const summary: Summary = stale
    ? { ...found, state: 'Pending', reason: undefined, since: undefined, message: undefined }
    : found;

  if (isDeleting(group)) return { summary, outcome: 'gone' };
  if (present < generation) return { summary };
  if (summary.state === 'Settled') return { summary, outcome: 'settled' };
  // Work goes on by itself when Temporal is back.
  return summary.state === 'Blocked' && reason !== 'TemporalUnavailable'
    ? { summary, outcome: 'blocked' }
    : { summary };
}
