import type { ControlPlane } from '../api/control-plane.js';
import type { KubeObject } from '../api/meta.js';
import { Annotation, HANDED_OVER } from '../api/names.js';
import { annotationOf } from '../api/objects.js';
import type { Observation, Settings } from '../observe/observation.js';
import { conditionOf } from './conditions.js';
import { type Next, wait } from './step.js';

export function isHandedOver(plane: KubeObject): boolean {
  return annotationOf(plane, Annotation.paused) === HANDED_OVER;
}

export function isPausedByOthers(plane: KubeObject): boolean {
  return annotationOf(plane, Annotation.paused) !== undefined && !isHandedOver(plane);
}

/** Upstream's running pass may still change something, and it reports the pause only once that pass has ended. */
export function upstreamHasStopped(plane: ControlPlane): boolean {
  const acknowledgement = conditionOf(plane, 'Paused');
  return acknowledgement?.status === 'True' && acknowledgement.observedGeneration === plane.metadata.generation;
}

export function isInScope(plane: KubeObject, scope: Settings['scope']): boolean {
  return scope === 'all' || isHandedOver(plane);
}

export function paused({ plane, cluster, scope }: Observation): Next | undefined {
  if (cluster?.spec.paused)
    return wait('Paused', `Cluster ${cluster.metadata.name} is paused. Set its spec.paused to false to go on.`);
  // clusterctl deletes what it has copied, and the Machines must outlive that.
  if (annotationOf(plane, Annotation.deleteForMove) !== undefined)
    return wait('Paused', 'clusterctl has moved the control plane to another management cluster.');
  if (isPausedByOthers(plane))
    return wait('Paused', `The control plane is paused. Remove its annotation ${Annotation.paused} to go on.`);

  if (scope === 'all') return undefined;
  if (!upstreamHasStopped(plane))
    return wait('Handover', "Waiting for upstream's controller to report Paused. Check that it is running.");
  const command = annotationOf(plane, Annotation.handover);
  if (command === undefined) return undefined;
  return wait(
    'Handover',
    `A ${command} is under way. If its command has ended, run quorate takeover or release again.`,
  );
}
