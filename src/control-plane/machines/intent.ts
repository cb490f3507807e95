import { Annotation, Finalizer } from '../../api/names.js';
import { hasAnnotation, isDeleting } from '../../api/objects.js';
import { Intent, recordOf } from '../../api/records.js';
import { INTENT_LIFE_MS } from '../../api/temporal/decision.js';
import { isFuture } from '../../objects/clock.js';
import { timestamp } from '../../objects/conditions.js';
import { blocked, isChange, type Next, sameStep, wait } from '../../objects/step.js';
import { specFor } from '../model/allowed-spec.js';
import type { ControlPlaneState } from '../model/model.js';
import { STEPS } from './steps.js';

/** The intent whose holder may still write. */
export function liveIntent(s: ControlPlaneState): Intent | undefined {
  const intent = recordOf(s.plane, Annotation.intent, Intent);
  return unlessOver(s, intent) ?? unlessOver(s, intent?.earlier);
}

/** What a claim of `next` takes over from the live intent: its step, or a creation that may still be repeated. */
export function inheritedClaim(s: ControlPlaneState, next: Next): Pick<Intent, 'shared' | 'earlier'> {
  const intent = liveIntent(s);
  if (!intent) return {};
  return mayPass(s, intent, next) ? { earlier: intent } : { shared: true, earlier: unlessOver(s, intent.earlier) };
}

/** A late creation does nothing while its Machine is there, and that stays until Quorate has released it. */
function mayPass(s: ControlPlaneState, intent: Intent, next: Next): boolean {
  const made = s.active.find(({ name }) => name === intent.machine)?.machine;
  const held = made && hasAnnotation(made, s.distro.hook) && made.metadata.finalizers?.includes(Finalizer.machine);
  const isSole = !unlessOver(s, intent.earlier) && !shortenedIntent(intent, s.now);
  return (
    intent.action === 'createMachine' && Boolean(held) && isSole && isChange(next) && next.machine !== intent.machine
  );
}

function unlessOver(s: ControlPlaneState, intent: Intent | undefined): Intent | undefined {
  if (!intent || Date.parse(intent.expiresAt) <= s.now) return undefined;
  const replica = s.replicas.find(({ name }) => name === intent.machine);
  const kind = Object.entries(STEPS).find(([action]) => action === intent.action)?.[1];
  return kind?.isSpent(s, intent, replica) ? undefined : intent;
}

/** What to put in place of an intent from a wrong clock. Its holder may have claimed it just now, so it gets one whole life. */
export function shortenedIntent(intent: Intent | undefined, now: number): string | undefined {
  const latest = now + INTENT_LIFE_MS;
  return intent && isFuture(Date.parse(intent.expiresAt), latest)
    ? JSON.stringify({ ...intent, expiresAt: timestamp(latest) })
    : undefined;
}

/** A change goes on under the intent that claimed it, and waits for any other. */
export function underIntent(s: ControlPlaneState, next: Next): Next {
  const intent = liveIntent(s);
  // The finalizer stays too, since a Machine created after it has gone would keep our hook for ever.
  const lastStep = isDeleting(s.plane) && next.action === 'none';
  if (!intent || !(isChange(next) || lastStep) || mayPass(s, intent, next)) return next;
  if (sameStep(intent, next)) {
    if (next.action !== 'createMachine') return next;
    const made = s.replicas.some(({ name }) => name === intent.machine);
    if (!made && intent.stamp === specFor(s, next).stamp) return { ...next, machine: intent.machine };
  }
  if (shortenedIntent(intent, s.now))
    return blocked(
      'ClockSkew',
      `A step was claimed until ${intent.expiresAt}, so the clock of one of Quorate's hosts is wrong. Correct it. The claim is cut to ${INTENT_LIFE_MS / 1000} s.`,
      { poll: true },
    );
  return wait(
    'EarlierStep',
    `An interrupted step (${[intent.action, intent.machine ?? intent.memberId].join(' ').trim()}) may still take effect until ${intent.expiresAt}.`,
    { until: Date.parse(intent.expiresAt) },
  );
}
