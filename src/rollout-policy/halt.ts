import type { ControlPlane } from '../api/control-plane.js';
import type { RolloutPolicy } from '../api/rollout-policy.js';
import { concerning, type NewEntry, trailOf } from '../objects/audit.js';
import { conditionOf } from '../objects/conditions.js';
import { matches, type Subject } from './rules.js';
import { troubleOf } from './turn.js';

/** What the audit trail lacks of a halt that the policy's status shows, or of its end. */
export function haltEntry(policy: RolloutPolicy, subjects: Subject<ControlPlane>[]): NewEntry | undefined {
  const halted = conditionOf(policy, 'Halted');
  const last = trailOf(policy).findLast(({ action }) => action === 'halt' || action === 'endHalt');
  if ((halted?.status === 'True') === (last?.action === 'halt')) return undefined;
  if (last?.action === 'halt') return { action: 'endHalt', by: 'quorate', uids: last.uids };
  const causes = subjects.filter((one) => matches(policy.spec, one) && troubleOf(policy, one).haltsPolicy);
  const about = concerning(causes.map(({ plane }) => plane));
  return { action: 'halt', subject: policy.status?.summary?.wave, by: 'quorate', reason: halted?.message, ...about };
}
