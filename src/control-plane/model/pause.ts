import type { ControlPlane } from '../../api/control-plane.js';
import type { KubeObject } from '../../api/meta.js';
import { Annotation, HANDED_OVER } from '../../api/names.js';
import { annotationOf } from '../../api/objects.js';
import { conditionOf, timestamp, waitOrBlock } from '../../objects/conditions.js';
import { type Next, wait } from '../../objects/step.js';
import type { Observation, Settings } from './model.js';

export function isHandedOver(plane: KubeObject): boolean {
  return annotationOf(plane, Annotation.paused) === HANDED_OVER;
}

export function isPausedByOthers(plane: KubeObject): boolean {
  return annotationOf(plane, Annotation.paused) !== undefined && !isHandedOver(plane);
}

/** Upstream's running reconcile may still change something, and it reports the pause only once that has ended. */
export function upstreamReportsPause(plane: ControlPlane): boolean {
  const acknowledgement = conditionOf(plane, 'Paused');
  return acknowledgement?.status === 'True' && acknowledgement.observedGeneration === plane.metadata.generation;
}

export function isInScope(plane: KubeObject, scope: Settings['scope']): boolean {
  return scope === 'all' || isHandedOver(plane);
}

export function paused(o: Observation): Next | undefined {
  const { plane, cluster, scope } = o;
  if (cluster?.spec.paused)
    return wait('Paused', `Cluster ${cluster.metadata.name} is paused. Set its spec.paused to false to go on.`);
  // clusterctl deletes what it has copied, and the Machines must outlive that.
  if (annotationOf(plane, Annotation.deleteForMove) !== undefined)
    return wait('Paused', 'clusterctl has moved the control plane to another management cluster.');
  if (isPausedByOthers(plane))
    return wait('Paused', `The control plane is paused. Remove its annotation ${Annotation.paused} to go on.`);

  if (scope === 'all') return undefined;
  const running = awaitUpstream(o);
  if (running) return running;
  const command = annotationOf(plane, Annotation.handover);
  if (command === undefined) return undefined;
  return wait(
    'Handover',
    `A ${command} is under way. If its command has ended, run quorate takeover or release again.`,
  );
}

function awaitUpstream({
  plane,
  distro: { quietPeriodMs },
  now,
  pausedSince = -Infinity,
}: Observation): Next | undefined {
  if (quietPeriodMs === undefined)
    return upstreamReportsPause(plane)
      ? undefined
      : wait('Handover', "Waiting for upstream's controller to report Paused. Check that it is running.");
  // Upstream's first reconcile ends with the finalizer, so without one none is running that could change anything else.
  if (!plane.metadata.finalizers?.length) return undefined;
  // Quorate's own condition says since when it has waited, or that it has begun. That may be left from an earlier
  // pause, if the annotation went and came back while nobody watched.
  const waiting = waitOrBlock(plane);
  const begun = waiting && waiting.reason !== 'Handover';
  const firstSeen = begun ? -Infinity : Math.min(now, Date.parse(waiting?.lastTransitionTime ?? timestamp(now)));
  const until = Math.max(firstSeen, pausedSince) + quietPeriodMs;
  if (now >= until) return undefined;
  const reason = `Upstream's controller acknowledges no pause, so its last reconcile is given until ${timestamp(until)} to end.`;
  return wait('Handover', reason, { until });
}

/** True once Quorate runs a control plane that was handed over, and False when it was taken away without a release. */
export const HANDOVER_CONDITION = 'HandedOver';

/** The conditions that upstream does not know, and so would never bring up to date. */
export const OWN_CONDITIONS = [
  'Waiting',
  'Blocked',
  'NeedsAttention',
  'FaultTolerant',
  'Settled',
  'TemporalUnavailable',
  HANDOVER_CONDITION,
];
