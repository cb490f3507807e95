import { Annotation } from '../api/names.js';
import { hasAnnotation, isDeleting } from '../api/objects.js';
import { Intent, recordOf } from '../api/records.js';
import type { Situation } from './situation.js';
import { isChange, type Next, sameStep, wait } from './step.js';

/** The intent whose holder may still write. */
export function liveIntent(s: Situation): Intent | undefined {
  const intent = recordOf(s.plane, Annotation.intent, Intent);
  if (!intent || Date.parse(intent.expiresAt) <= s.now) return undefined;
  return isSpent(s, intent) ? undefined : intent;
}

/** Its effect is there to see, and a late repeat of it could do nothing more. */
function isSpent({ replicas, unowned, etcd, distro }: Situation, intent: Intent): boolean {
  const replica = replicas.find(({ name }) => name === intent.machine);
  switch (intent.action) {
    case 'createMachine':
      // Creating is the one change that can work twice, should the Machine come and go in between.
      return replica !== undefined && !intent.shared;
    case 'deleteMachine':
      return replica?.deleting ?? true;
    case 'releaseMachine':
      return !replica || !hasAnnotation(replica.machine, distro.hook);
    case 'removeMember':
      return etcd?.known === true && !etcd.value.members.some(({ id }) => id === intent.memberId);
    case 'adoptMachines':
      return unowned.length === 0;
    default:
      return false;
  }
}

/** A change goes on under the intent that claimed it, and waits for any other. */
export function underIntent(s: Situation, next: Next): Next {
  const intent = liveIntent(s);
  // The finalizer stays too, since a Machine created after it has gone would keep our hook for ever.
  const lastStep = isDeleting(s.plane) && next.action === 'none';
  if (!intent || !(isChange(next) || lastStep)) return next;
  if (sameStep(intent, next)) {
    if (next.action !== 'createMachine') return next;
    const made = s.replicas.some(({ name }) => name === intent.machine);
    if (!made && intent.stamp === s.stamp) return { ...next, machine: intent.machine };
  }
  return wait(
    'EarlierStep',
    `An interrupted step (${[intent.action, intent.machine ?? intent.memberId].join(' ').trim()}) may still take effect until ${intent.expiresAt}.`,
    { until: Date.parse(intent.expiresAt) },
  );
}
