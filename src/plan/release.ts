import type { ControlPlane } from '../api/control-plane.js';
import { Annotation, Label } from '../api/names.js';
import { annotationOf, hasAnnotation } from '../api/objects.js';
import { isTrue } from './conditions.js';
import { annotating, conditionsCleared, foreignPause, type Move, templatePauses, unexpiredIntent } from './handover.js';
import { shortenedIntent } from './intent.js';
import { isHandedOver, isPausedByOthers } from './pause.js';
import type { Situation } from './situation.js';
import { listed } from './step.js';
import { REQUEST_FIELD } from './up-to-date.js';

/** What would be out of date by the next takeover. The record of initialisation and the Machines' stamps stay true. */
const PASSING = [
  Annotation.paused,
  Annotation.handover,
  Annotation.intent,
  Annotation.progress,
  Annotation.replace,
  Annotation.allowRepair,
  Annotation.unreachableSince,
  Annotation.etcdUnreachableSince,
];

export function releaseMove(plane: ControlPlane, now: number): Move {
  if (isPausedByOthers(plane)) return { action: 'refuse', reasons: [foreignPause(plane)] };
  if (isHandedOver(plane) && templatePauses(plane) && plane.metadata.labels?.[Label.topologyOwned] !== undefined) {
    const reason = `The annotation ${Annotation.paused} comes from the control plane metadata of the Cluster's topology or ClusterClass, and would be put back. Remove it there.`;
    return { action: 'refuse', reasons: [reason] };
  }

  const intent = unexpiredIntent(plane, now);
  if (intent) {
    // A step that keeps failing claims again before its intent has expired, so Quorate is held first.
    if (isHandedOver(plane) && annotationOf(plane, Annotation.handover) !== 'release')
      return { action: 'write', edit: annotating({ [Annotation.handover]: 'release' }) };
    const shortened = shortenedIntent(intent, now);
    if (shortened) return { action: 'write', edit: annotating({ [Annotation.intent]: shortened }) };
    const reason = `A step of Quorate's (${intent.action}) may still take effect until ${intent.expiresAt}.`;
    return { action: 'wait', reasons: [reason], undo: annotating({ [Annotation.handover]: null }) };
  }

  // A claim and this write are conditional on the same resource version, so only one of them lands.
  const present = PASSING.filter((name) => hasAnnotation(plane, name));
  if (present.length > 0)
    return { action: 'write', edit: annotating(Object.fromEntries(present.map((name) => [name, null]))) };

  // Last, since Quorate writes them for as long as the control plane is its own.
  const edit = conditionsCleared(plane);
  return edit ? { action: 'write', edit } : { action: 'done' };
}

/** Whether a release of many control planes is about this one. */
export function bearsOurMarks(plane: ControlPlane): boolean {
  return (
    isHandedOver(plane) ||
    PASSING.some((name) => name !== Annotation.paused && hasAnnotation(plane, name)) ||
    conditionsCleared(plane) !== undefined
  );
}

export function upstreamHasResumed(plane: ControlPlane): boolean {
  return !isTrue(plane, 'Paused');
}

/** What upstream is in for. None of it stops a release, which is the way out when Quorate is at fault. */
export function releaseNotes({ active, currency, replicas, blueprint, cluster, plane, policies }: Situation): string[] {
  const replaced = active.flatMap((replica) => {
    // Upstream knows no stamps, so it takes drift for a reason to roll.
    const fields = [...(currency.get(replica)?.outdated ?? []), ...(currency.get(replica)?.drift ?? [])];
    const known = fields.filter((field) => field !== REQUEST_FIELD);
    if (known.length) return [`Upstream will replace ${replica.name}, which differs in ${listed(known)}.`];
    return fields.length ? [`The request to replace ${replica.name} is dropped, since upstream cannot read it.`] : [];
  });
  const steady = active.length === replicas.length && replicas.length === blueprint.replicas;
  return [
    ...replaced,
    ...(hasAnnotation(plane, Annotation.hold) || policies.length
      ? ['Upstream heeds no hold and no RolloutPolicy.']
      : []),
    ...(steady ? [] : ['Machines are being added or removed, which upstream will finish.']),
    ...(cluster?.spec.paused ? [`Cluster ${cluster.metadata.name} is paused, so upstream will not act yet.`] : []),
  ];
}
