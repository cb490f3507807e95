// The one definition of `Settled`. Everything that shows it reads the condition that is made here.

import type { HousekeepingTask } from '../../api/temporal/decision.js';
import type { Saga } from '../../api/temporal/standing.js';
import { type DesiredCondition, newCondition } from '../../objects/conditions.js';
import type { Next } from '../../objects/step.js';
import { liveIntent } from '../machines/intent.js';
import type { ControlPlaneState } from '../model/model.js';
import { SETTLED } from '../model/settled.js';

/** `housekeeping` is what can still be expected to succeed. */
export function settledCondition(
  s: ControlPlaneState,
  saga: Saga | undefined,
  next: Next,
  housekeeping: HousekeepingTask[],
): DesiredCondition {
  if (next.action === 'wait' || next.action === 'blocked')
    return newCondition(SETTLED, next.quiet ? undefined : false, next.code ?? 'Waiting', next.reason);
  if (next.action !== 'none' || saga) return newCondition(SETTLED, false, 'Working', next.reason);
  if (liveIntent(s)) return newCondition(SETTLED, false, 'Working', 'An earlier step may still take effect.');
  return housekeeping[0]
    ? newCondition(SETTLED, false, 'Working', housekeeping[0].summary)
    : newCondition(SETTLED, true, SETTLED);
}
