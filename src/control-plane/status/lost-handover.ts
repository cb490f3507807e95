// The annotation that hands a control plane over can be dropped by anybody, together with all of Quorate's others.
// Status outlives that, so a condition there remembers the handover until a release takes it away.
import type { ControlPlane } from '../../api/control-plane.js';
import type { Condition } from '../../api/meta.js';
import { Annotation, HANDED_OVER } from '../../api/names.js';
import { hasAnnotation, isDeleting } from '../../api/objects.js';
import { argument } from '../../api/text.js';
import { conditionOf, type DesiredCondition, newCondition, withConditions } from '../../objects/conditions.js';
import type { Next } from '../../objects/step.js';
import type { Observation } from '../model/model.js';
import { HANDOVER_CONDITION, isHandedOver, isPausedByOthers, OWN_CONDITIONS } from '../model/pause.js';

export const HANDOVER_LOST = 'HandoverLost';

/** Once Quorate has begun to run a control plane that it runs only for as long as the annotation stays. */
export function handoverConditions({ plane, scope }: Observation, next: Next): DesiredCondition[] {
  const halfWay = next.code === 'Handover' || hasAnnotation(plane, Annotation.handover);
  const begun = scope === 'handedOver' && isHandedOver(plane) && !halfWay;
  return begun ? [newCondition(HANDOVER_CONDITION, true, HANDOVER_CONDITION)] : [];
}

export function isHandoverLost(plane: ControlPlane): boolean {
  // clusterctl move replaces all annotations of the object that it is about to delete.
  const meant = [Annotation.handover, Annotation.deleteForMove].some((name) => hasAnnotation(plane, name));
  return conditionOf(plane, HANDOVER_CONDITION) !== undefined && !isHandedOver(plane) && !meant && !isDeleting(plane);
}

export function lossSentence(plane: ControlPlane): string {
  const target = `-n ${argument(plane.metadata.namespace)} ${argument(plane.metadata.name)}`;
  if (isPausedByOthers(plane))
    return `The annotation ${Annotation.paused} was changed, so no controller repairs this control plane, and removing it hands over to upstream. Set it to ${HANDED_OVER} again, and pause with the Cluster's spec.paused.`;
  return `The annotation ${Annotation.paused} was removed without a release, so upstream's controller runs this control plane, and ignores holds and policies. To take it back, run: quorate takeover ${target}. To leave it so, run: quorate release ${target}`;
}

/** Quorate's other conditions go, since nothing keeps them true any more. */
export function conditionsAfterLoss(plane: ControlPlane, now: number): Condition[] {
  const lost = newCondition(HANDOVER_CONDITION, false, HANDOVER_LOST, lossSentence(plane));
  const conditions = withConditions(plane, [lost], now);
  return conditions.filter(({ type }) => type === HANDOVER_CONDITION || !OWN_CONDITIONS.includes(type));
}
