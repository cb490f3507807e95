import type { ControlPlane } from '../../api/control-plane.js';
import { Annotation, Label } from '../../api/names.js';
import { annotationOf, hasAnnotation } from '../../api/objects.js';
import { restoreClaimOf } from '../../api/restore.js';
import { listed } from '../../api/text.js';
import { conditionOf, isTrue } from '../../objects/conditions.js';
import { hasHold } from '../../objects/hold.js';
import { shortenedIntent } from '../machines/intent.js';
import { openCaProgress } from '../model/ca.js';
import type { ControlPlaneState } from '../model/model.js';
import { HANDOVER_CONDITION, isHandedOver, isPausedByOthers } from '../model/pause.js';
import { liveTask } from '../model/task.js';
import { annotating, conditionsCleared, foreignPause, type Move, templatePauses, unexpiredIntent } from './handover.js';
import { quorateHasBegun } from './takeover.js';
import { outdatedForUpstream } from './waiting-change.js';

/** What would be out of date by the next takeover. The record of initialisation and the Machines' stamps stay true. */
const PASSING = [
  Annotation.paused,
  Annotation.handover,
  Annotation.intent,
  Annotation.task,
  Annotation.defragment,
  Annotation.progress,
  Annotation.replace,
  Annotation.allowRepair,
  Annotation.override,
  Annotation.caRequest,
  Annotation.inPlaceAnswer,
  Annotation.unreachableSince,
  Annotation.etcdUnreachableSince,
];

export function releaseMove(plane: ControlPlane, now: number): Move {
  if (isPausedByOthers(plane)) return { action: 'refuse', reasons: [foreignPause(plane)] };
  if (isHandedOver(plane) && templatePauses(plane) && plane.metadata.labels?.[Label.topologyOwned] !== undefined) {
    const reason = `The annotation ${Annotation.paused} comes from the control plane metadata of the Cluster's topology or ClusterClass, and would be put back. Remove it there.`;
    return { action: 'refuse', reasons: [reason] };
  }

  const restore = restoreClaimOf(plane)?.name;
  if (restore) return { action: 'refuse', reasons: [`ClusterRestore ${restore} is under way. Let it end first.`] };

  // Upstream's kubeconfig would trust only the first certificate, and its Machines would not join.
  if (openCaProgress(plane))
    return { action: 'refuse', reasons: ['Its CAs are being renewed or rotated. Let that end first, or go back.'] };

  const task = liveTask({ plane, now });
  if (task) {
    const reason = `${task.summary} Upstream would not wait for that, so let it end first, and cancel its request if more is to come.`;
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

  // For as long as the condition says that it was handed over, the annotation tells a release from a lost handover.
  const recorded = conditionOf(plane, HANDOVER_CONDITION) !== undefined;
  const edit = conditionsCleared(plane);
  if (recorded && edit) return { action: 'write', edit };

  // A claim and this write are conditional on the same resource version, so only one of them lands.
  const present = PASSING.filter((name) => hasAnnotation(plane, name));
  const dropped = Object.fromEntries(present.map((name) => [name, null]));
  const annotations = recorded ? { ...dropped, [Annotation.handover]: 'release' } : dropped;
  if (present.length > 0) return { action: 'write', edit: annotating(annotations) };

  // Last, since Quorate writes them for as long as the control plane is its own.
  return edit ? { action: 'write', edit } : { action: 'done' };
}

/** Whether Quorate has been in charge until now, by a takeover that was completed or under `run --all`. */
export function leavesQuorate(plane: ControlPlane): boolean {
  const command = annotationOf(plane, Annotation.handover);
  if (isHandedOver(plane)) return command !== 'takeover';
  return command === undefined && quorateHasBegun(plane) && !conditionOf(plane, HANDOVER_CONDITION);
}

/** `reasons` say what waits. Quorate goes on if this release has stopped it. */
export function refusalToRelease(plane: ControlPlane, reasons: string[]): Move {
  const advice = 'Upstream ignores holds and policies. Revert the change or let it finish, or pass --allow-rollout.';
  const undo = hasAnnotation(plane, Annotation.handover) ? annotating({ [Annotation.handover]: null }) : undefined;
  return { action: 'refuse', reasons: [...reasons, advice], undo };
}

/** Upstream would take the half-written Machine for current, or finish it with another spec. */
export function refusalAmidUpdate({ plane, active }: ControlPlaneState): Move | undefined {
  const starting = active.find(({ update }) => update?.stage === 'starting');
  if (!starting) return undefined;
  const reason = `The in-place update of ${starting.name} is half started. Let Quorate finish the start, or delete that Machine.`;
  return { ...refusalToRelease(plane, []), action: 'refuse', reasons: [reason] };
}

/** Whether a release of many control planes is about this one. */
export function hasOurMetadata(plane: ControlPlane): boolean {
  return (
    isHandedOver(plane) ||
    PASSING.some((name) => name !== Annotation.paused && hasAnnotation(plane, name)) ||
    conditionsCleared(plane) !== undefined
  );
}

export function upstreamHasResumed(plane: ControlPlane): boolean {
  return !isTrue(plane, 'Paused');
}

/** What upstream is in for. */
export function releaseNotes(s: ControlPlaneState): string[] {
  const { active, replicas, desired, cluster, plane, policies } = s;
  const replaced = active.flatMap((replica) => {
    if (replica.update) return [`${replica.name} is being updated in place, which upstream will wait for.`];
    const known = outdatedForUpstream(s, replica);
    if (known.length) return [`Upstream will replace ${replica.name}, which differs in ${listed(known)}.`];
    return s.outdated.includes(replica)
      ? [`The request to replace ${replica.name} is dropped, since upstream cannot read it.`]
      : [];
  });
  const steady = active.length === replicas.length && replicas.length === desired.replicas;
  return [
    ...replaced,
    ...(hasHold(plane) || policies.length ? ['Upstream ignores holds and RolloutPolicies.'] : []),
    ...(steady ? [] : ['Machines are being added or removed, which upstream will finish.']),
    ...(cluster?.spec.paused ? [`Cluster ${cluster.metadata.name} is paused, so upstream will not act yet.`] : []),
  ];
}
