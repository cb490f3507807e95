import type { ControlPlane } from '../../api/control-plane.js';
import { summaryOf } from '../../control-plane/explain/summary.js';
import { conditionOf, isTrue } from '../../objects/conditions.js';

/** One line on where a control plane stands, and on what holds it up. */
export function progressOf(plane: ControlPlane): string {
  const { replicas = 0, readyReplicas = 0, versions = [] } = plane.status ?? {};
  const running = versions.map(({ version, replicas: count }) => `, ${count} on ${version}`).join('');
  const counts = `${readyReplicas}/${replicas} ready${running}.`;
  if (isTrue(plane, 'Blocked')) return `${counts} Blocked: ${conditionOf(plane, 'Blocked')?.message}`;
  if (!isTrue(plane, 'Waiting')) return counts;
  // A message may go on with what to do if the wait never ends.
  return `${counts} ${conditionOf(plane, 'Waiting')?.message?.replace(/ If .*/s, '')}`;
}

/** Whether the status describes the current spec. */
export function isObserved({ metadata, status }: ControlPlane): boolean {
  return status?.observedGeneration === metadata.generation;
}

export function isSettled(plane: ControlPlane): boolean {
  return summaryOf(plane, []).state === 'Settled';
}
