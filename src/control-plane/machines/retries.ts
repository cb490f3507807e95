import { Annotation } from '../../api/names.js';
import { Remediation, recordOf } from '../../api/records.js';
import { isFuture } from '../../objects/clock.js';
import { timestamp } from '../../objects/conditions.js';
import { blocked, isChange, kubectlDelete, type Next, wait } from '../../objects/step.js';
import type { ControlPlaneState, Replica } from '../model/model.js';

/** The count lives in upstream's annotations, so it survives a restart and a handover. */
export function withinRetries(s: ControlPlaneState, { name, machine, createdAt }: Replica, deletion: Next): Next {
  if (!isChange(deletion)) return deletion;
  const { maxRetry = Infinity, retryPeriodMs, minHealthyPeriodMs } = s.desired.remediation;
  const earlier = recordOf(machine, Annotation.remediationFor, Remediation);
  const recordedAt = earlier ? Date.parse(earlier.timestamp) : -Infinity;
  const repairedAt = isFuture(recordedAt, s.now) ? createdAt : recordedAt;
  const retries = earlier && s.now < repairedAt + minHealthyPeriodMs ? earlier.retryCount + 1 : 0;

  if (retries > maxRetry)
    return {
      ...blocked(
        'RetriesExhausted',
        `${name} failed its health check too, and the spec's maxRetry allows no more than ${maxRetry} retries. Fix the cause, then run: ${kubectlDelete(machine)}`,
      ),
      until: repairedAt + minHealthyPeriodMs,
    };
  const until = Math.min(repairedAt + retryPeriodMs, repairedAt + minHealthyPeriodMs);
  if (retries > 0 && s.now < until)
    return wait('RetryPeriod', `${name} failed its health check too, and is replaced at ${timestamp(until)}.`, {
      until,
    });

  // Two failures at once share one record, which must not forget the longer run of retries.
  const pending = recordOf(s.plane, Annotation.remediationInProgress, Remediation);
  const recent = pending && s.now < Date.parse(pending.timestamp) + minHealthyPeriodMs;
  const retryCount = Math.max(retries, recent ? pending.retryCount : 0);
  const record: Remediation = { machine: name, timestamp: timestamp(s.now), retryCount };
  return { ...deletion, annotations: { [Annotation.remediationInProgress]: JSON.stringify(record) } };
}
