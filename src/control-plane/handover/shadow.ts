import type { ControlPlane, ControlPlaneStatus } from '../../api/control-plane.js';
import { Annotation } from '../../api/names.js';
import { hasAnnotation } from '../../api/objects.js';
import { conditionOf, type DesiredCondition } from '../../objects/conditions.js';
import { isHandedOver, isPausedByOthers, OWN_CONDITIONS } from '../model/pause.js';
import type { Plan } from '../plan.js';

/** A field of status that Quorate would write otherwise than it stands. */
export interface Difference {
  object: string;
  field: string;
  reported: string | number | boolean;
  quorate: string | number | boolean;
  /** Quorate's reason, where it has one. */
  message?: string;
}

/** Who the annotations put in charge. */
export function controllerFor(plane: ControlPlane): 'upstream' | 'quorate' | 'paused' | 'handover' {
  if (isPausedByOthers(plane)) return 'paused';
  if (!isHandedOver(plane)) return 'upstream';
  return hasAnnotation(plane, Annotation.handover) ? 'handover' : 'quorate';
}

/** Conditions are compared by status alone, since each side has its own words. */
export function differences({ state: { plane }, status, machines }: Plan): Difference[] {
  const object = `${plane.kind}/${plane.metadata.name}`;
  const reported = factsOf(plane.status);
  const fields = Object.entries(factsOf(status))
    .map(([field, quorate]) => ({ object, field: `status.${field}`, reported: reported[field] ?? '', quorate }))
    .filter((one) => one.reported !== one.quorate);
  const shared = (status.conditions ?? []).filter(({ type }) => type !== 'Paused' && !OWN_CONDITIONS.includes(type));
  return [
    ...fields,
    ...conditionDifferences(plane, shared),
    ...machines.flatMap(({ replica, desiredConditions }) => conditionDifferences(replica.machine, desiredConditions)),
  ];
}

function factsOf(status: ControlPlaneStatus = {}): Record<string, Difference['reported']> {
  return {
    'initialization.controlPlaneInitialized': status.initialization?.controlPlaneInitialized ?? false,
    replicas: status.replicas ?? 0,
    readyReplicas: status.readyReplicas ?? 0,
    availableReplicas: status.availableReplicas ?? 0,
    upToDateReplicas: status.upToDateReplicas ?? 0,
    version: status.version ?? '',
  };
}

function conditionDifferences(
  owner: Pick<ControlPlane, 'kind' | 'metadata'> & Parameters<typeof conditionOf>[0],
  ours: (Pick<DesiredCondition, 'type' | 'status'> & { message?: string })[],
): Difference[] {
  const object = `${owner.kind}/${owner.metadata.name}`;
  return ours.flatMap(({ type, status, message }) => {
    // Older releases of upstream write fewer conditions, and silence is no disagreement.
    const reported = conditionOf(owner, type)?.status ?? status;
    const field = `status.conditions[${type}]`;
    return reported === status ? [] : [{ object, field, reported, quorate: status, message: message || undefined }];
  });
}
