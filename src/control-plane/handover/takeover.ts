import type { ControlPlane } from '../../api/control-plane.js';
import { ExtensionConfigs, isUndiscovered } from '../../api/extension-config.js';
import { Annotation, HANDED_OVER } from '../../api/names.js';
import { annotationOf, hasAnnotation, isDeleting } from '../../api/objects.js';
import { listed } from '../../api/text.js';
import { isTrue, waitOrBlock } from '../../objects/conditions.js';
import { distroOf } from '../distros/distros.js';
import { inPlaceUpdaters } from '../machines/in-place/answer.js';
import { unhealthyReason } from '../model/health.js';
import { UPDATE_FIELD } from '../model/in-place.js';
import type { ControlPlaneState } from '../model/model.js';
import { isHandedOver, isPausedByOthers, upstreamReportsPause } from '../model/pause.js';
import { invalidSpec, unsupported } from '../model/validity.js';
import type { Plan } from '../plan.js';
import {
  annotating,
  conditionsCleared,
  type Edit,
  foreignPause,
  type Move,
  templatePauses,
  unexpiredIntent,
} from './handover.js';

const OPERATIONS = ['RollingOut', 'ScalingUp', 'ScalingDown', 'Remediating'];
const GIVE_BACK = annotating({ [Annotation.paused]: null, [Annotation.handover]: null });
const END_HOLD = annotating({ [Annotation.handover]: null });

/**
 * The moves that need no read of the cluster. Undefined when the next one is `checkedTakeoverMove`.
 * `pausedForMs` is how long the command has known upstream to be paused.
 */
export function takeoverMove(plane: ControlPlane, pausedForMs = 0): Move | undefined {
  if (!isHandedOver(plane)) return undefined;
  const hold = annotationOf(plane, Annotation.handover);
  if (hold === undefined) return { action: 'done' };
  // A release that was cut short has not let upstream go on, and a step of Quorate's may be in flight.
  if (hold !== 'takeover') return { action: 'write', edit: END_HOLD };
  const quietPeriodMs = distroOf(plane)?.quietPeriodMs;
  if (quietPeriodMs !== undefined) {
    const reason = `Upstream's controller acknowledges no pause, and is given ${quietPeriodMs / 1000} s to stop. Allow for that in --timeout.`;
    return pausedForMs < quietPeriodMs ? { action: 'wait', reasons: [reason], undo: GIVE_BACK } : undefined;
  }
  if (upstreamReportsPause(plane)) return undefined;
  const reason =
    "Upstream's controller has not reported Paused. Check that it runs and watches this control plane; " +
    'quorate run --all needs no takeover.';
  return { action: 'wait', reasons: [reason], undo: GIVE_BACK };
}

/**
 * Upstream may begin a change between a check and its pause. So the first check only stops upstream and holds
 * Quorate, and a second one, with both standing still, decides who goes on.
 */
export function checkedTakeoverMove(plan: Plan): Move {
  const { plane } = plan.state;
  const reasons = [
    ...obstacles(plan),
    ...(plan.state.distro.updatedSpec ? [] : inPlaceUpdaters(plan.state)).map((extension) =>
      isUndiscovered(extension)
        ? `ExtensionConfig ${extension.metadata.name} has not been discovered, and may update its Machines in place. See its Discovered condition.`
        : `ExtensionConfig ${extension.metadata.name} updates its Machines in place, which Quorate does not support for ${plane.kind}.`,
    ),
  ];
  if (reasons.length > 0) return { action: 'refuse', reasons, undo: rollBack(plane) };
  const begin = annotating({ [Annotation.paused]: HANDED_OVER, [Annotation.handover]: 'takeover' });
  return { action: 'write', edit: isHandedOver(plane) ? END_HOLD : begin };
}

/** Takes back what is left of this attempt or an earlier one. Someone else's pause stays. */
function rollBack(plane: ControlPlane): Edit | undefined {
  if (hasAnnotation(plane, Annotation.handover)) return isHandedOver(plane) ? GIVE_BACK : END_HOLD;
  return waitOrBlock(plane)?.reason === 'Handover' ? conditionsCleared(plane) : undefined;
}

export function quorateHasBegun(plane: ControlPlane): boolean {
  const waiting = waitOrBlock(plane);
  return waiting !== undefined && waiting.reason !== 'Handover';
}

function obstacles({ state: s, next, outdated, housekeeping }: Plan): string[] {
  if (isDeleting(s.plane) || (s.cluster && isDeleting(s.cluster))) return ['It is being deleted.'];
  const found = [
    ...pauses(s),
    ...changes(s),
    ...(s.initialized ? unhealthyReasons(s) : ['It is not initialised yet.']),
    ...outdated
      .filter(({ fields }) => fields.join() !== UPDATE_FIELD)
      .map(({ machine, fields }) => `Quorate would replace ${machine}, which differs in ${listed(fields)}.`),
    // The worker asks again, with its own rights, before any rollout.
    ...s.unread
      .filter(({ kind }) => kind !== ExtensionConfigs.kind)
      .map(({ kind, error }) => `${kind} could not be read: ${error}.`),
    unsupported(s)?.reason,
    invalidSpec(s)?.reason,
  ].filter((reason) => reason !== undefined);
  // The planner decides on whatever the lists above do not know. An update that ended after a release only leaves its record.
  const isOver = next.code === 'InPlaceUpdate' && housekeeping.some(({ name }) => name === 'recordUpdate');
  return found.length > 0 || next.action === 'none' || isOver
    ? found
    : [`Quorate would not leave it as it is: ${next.reason}`];
}

function pauses({ plane, cluster, replicas }: ControlPlaneState): (string | undefined)[] {
  const machines = replicas.filter(({ machine }) => hasAnnotation(machine, Annotation.paused)).map(({ name }) => name);
  const own = (): string | undefined => {
    if (isPausedByOthers(plane)) return foreignPause(plane);
    if (cluster?.spec.paused) return `Cluster ${cluster.metadata.name} is paused. Set its spec.paused to false first.`;
    // That report would pass for the answer to our own pause.
    if (!isHandedOver(plane) && isTrue(plane, 'Paused'))
      return "Upstream's controller still reports an earlier pause. Check that it is running, and try again.";
    return undefined;
  };
  return [
    own(),
    templatePauses(plane)
      ? `Its machine template has the annotation ${Annotation.paused}, which pauses every Machine. Remove it there, or from the control plane metadata of the Cluster's topology or ClusterClass.`
      : undefined,
    machines.length ? `The annotation ${Annotation.paused} pauses ${listed(machines)}. Remove it first.` : undefined,
  ];
}

function changes({ plane, cluster, replicas, desired, joining, now }: ControlPlaneState): string[] {
  const { generation } = plane.metadata;
  const signs = [
    ...(plane.status?.observedGeneration === generation ? [] : [`its status is behind generation ${generation}`]),
    ...OPERATIONS.filter((type) => isTrue(plane, type)).map((type) => `its condition ${type} is True`),
    ...(replicas.length === desired.replicas ? [] : [`it has ${replicas.length} of ${desired.replicas} Machines`]),
    ...replicas.filter(({ deleting }) => deleting).map(({ name }) => `${name} is being deleted`),
    ...replicas
      .filter(({ update }) => update && update.stage !== 'ending')
      .map(({ name }) => `${name} is being updated in place`),
    ...joining.map(({ name }) => `${name} is joining`),
    ...(hasAnnotation(plane, Annotation.remediationInProgress) ? ['a remediation is in progress'] : []),
    ...(cluster && annotationOf(cluster, Annotation.upgradeStep) ? ["its Cluster's topology is being upgraded"] : []),
    ...(unexpiredIntent(plane, now) ? ['a step is in flight'] : []),
  ];
  return signs.length ? [`It is changing: ${signs.join('; ')}.`] : [];
}

function unhealthyReasons(s: ControlPlaneState): string[] {
  if (!s.workload.known) return [`The workload cluster could not be read: ${s.workload.cause}.`];
  if (s.etcd && !s.etcd.known) return [`etcd could not be read: ${s.etcd.cause}.`];
  return s.active
    .filter((replica) => !s.joining.includes(replica))
    .flatMap((replica) => {
      const found =
        unhealthyReason(s, replica) ?? (isTrue(replica.node, 'Ready') ? undefined : 'its Node is not ready');
      return found ? [`${replica.name} is unhealthy: ${found}.`] : [];
    });
}
