import type { Machine } from '../api/machine.js';
import { isDeleting } from '../api/objects.js';
import { type Group, type Summary, summaryOf } from '../control-plane/explain/summary.js';
import { requestedOf } from '../control-plane/model/up-to-date.js';
import { conditionOf, isFalse } from '../objects/conditions.js';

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
  // The edit that is waited for may be the very one that clears a block, or ends a wait.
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

/** What has happened to its Machines since a status said `Settled`. None of it moves the generation. */
export function unobserved(group: Group, machines: Machine[]): string | undefined {
  for (const machine of machines) {
    const { name } = machine.metadata;
    if (isDeleting(machine)) return `Machine ${name} is being deleted`;
    if (isFalse(machine, 'OwnerRemediated')) return `Machine ${name} has failed its health check`;
    if (requestedOf(group).includes(name)) return `Machine ${name} is to be replaced`;
  }
  return machines.length < (group.status?.replicas ?? 0) ? 'a Machine has gone' : undefined;
}
