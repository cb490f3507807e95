import type { BackupPolicy } from '../api/backup.js';
import { selects } from '../api/objects.js';
import { listed } from '../api/text.js';
import { type DesiredCondition, newCondition, withConditions } from '../objects/conditions.js';
import { type BackupStanding, type Covered, standingOf } from './standing.js';

type Named = BackupStanding & { name: string };

/** `covered` is all that any policy of its namespace backs up. */
export function policyStatusOf(policy: BackupPolicy, covered: Covered[], now: number): BackupPolicy['status'] {
  const selected = covered
    .filter(({ plane }) => selects(policy.spec.selector, plane))
    .map((one): Named => ({ name: one.plane.metadata.name, ...standingOf(one, now) }))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  const own = selected.filter((one) => one.policy === policy.metadata.name);
  const others = selected.filter((one) => !own.includes(one));
  return {
    observedGeneration: policy.metadata.generation,
    controlPlanes: own.length,
    backedUp: own.filter(({ last, problem }) => last && !problem).length,
    conditions: withConditions(policy, [readiness(own, others)], now),
  };
}

function readiness(own: Named[], others: Named[]): DesiredCondition {
  const unready = (reason: string, some: Named[], why: (one: Named) => string | undefined): DesiredCondition[] => {
    const [first] = some;
    if (!first) return [];
    const rest = some.length > 1 ? ` Likewise ${listed(some.slice(1).map(({ name }) => name))}.` : '';
    return [newCondition('Ready', false, reason, `${first.name}: ${why(first)?.replace(/\.$/, '')}.${rest}`)];
  };
  const having = (field: 'problem' | 'warning'): Named[] => own.filter((one) => one[field]);
  const pending = own.filter(({ last }) => !last);
  const [worst] = [
    ...unready('BackupFailed', having('problem'), ({ problem }) => problem),
    ...unready('BackupWarning', having('warning'), ({ warning }) => warning),
    ...unready('PolicyConflict', others, ({ policy }) => `the older BackupPolicy ${policy} backs it up instead`),
    ...unready('FirstBackup', pending, () => 'it has no backup yet'),
  ];
  if (worst) return worst;
  return own.length > 0
    ? newCondition('Ready', true, 'BackedUp')
    : newCondition('Ready', false, 'NoControlPlane', 'It selects no initialised control plane in its namespace.');
}
