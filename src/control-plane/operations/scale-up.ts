import { Annotation } from '../../api/names.js';
import { hasAnnotation } from '../../api/objects.js';
import type { Next } from '../../objects/step.js';
import { addMachine } from '../machines/add.js';
import { topologyGate } from '../machines/topology.js';
import { isGrowing, knownJoiners, machineProgress } from '../model/due.js';
import { hasDeadVoter } from '../model/health.js';
import type { ControlPlaneState } from '../model/model.js';
import type { Operation } from '../model/operation.js';
import { restoreOf } from '../model/restore.js';

/** Its step is `addMissingMachine`, which a repair and a rollout without a surge need too. */
export const scaleUp: Operation = {
  name: 'scaleUp',
  condition: 'ScalingUp',
  due: isGrowing,
  cause: ({ desired }) => `spec.replicas is ${desired.replicas}`,
  progress: (s) => machineProgress(s, s.active.length - knownJoiners(s).length),
};

export function addMissingMachine(s: ControlPlaneState, besideRemoval: boolean): Next | undefined {
  const { replicas } = s.desired;
  if (s.active.length >= replicas || s.replicas.some(hasDeadVoter)) return undefined;
  // An even number of voters tolerates no more failures than one fewer would.
  const degraded =
    hasAnnotation(s.plane, Annotation.remediationInProgress) ||
    besideRemoval ||
    restoreOf(s) ||
    (s.etcd && s.active.length % 2 === 0);
  return (degraded ? undefined : topologyGate(s)) ?? addMachine(s, `there are ${s.active.length} of ${replicas}`);
}
