import type { ControlPlane } from '../../api/control-plane.js';
import { Annotation } from '../../api/names.js';
import { annotationOf } from '../../api/objects.js';
import { Intent, recordOf } from '../../api/records.js';
import { isHandedOver, OWN_CONDITIONS } from '../model/pause.js';

/**
 * What `takeover` or `release` does next. Each move follows from the objects alone, and each write is conditional
 * on the control plane's resource version, so a command can be killed anywhere and run again.
 */
export type Move =
  | { action: 'done' }
  | { action: 'write'; edit: Edit }
  /** `undo` is written when the command gives up. */
  | { action: 'wait' | 'refuse'; reasons: string[]; undo?: Edit };

export type Edit =
  { metadata: { annotations: Record<string, string | null> } } | { status: NonNullable<ControlPlane['status']> };

export function annotating(annotations: Record<string, string | null>): Edit {
  return { metadata: { annotations } };
}

/** Takes Quorate's conditions off a control plane that is not its own. Undefined when there is nothing to take. */
export function conditionsCleared(plane: ControlPlane): Edit | undefined {
  const all = plane.status?.conditions ?? [];
  const conditions = all.filter(({ type }) => !OWN_CONDITIONS.includes(type));
  return isHandedOver(plane) || conditions.length === all.length ? undefined : { status: { conditions } };
}

/** The claim of a step that may still write, going by its time alone, so that no workload cluster has to answer. */
export function unexpiredIntent(plane: ControlPlane, now: number): Intent | undefined {
  const intent = recordOf(plane, Annotation.intent, Intent);
  return intent && Date.parse(intent.expiresAt) > now ? intent : undefined;
}

export function foreignPause(plane: ControlPlane): string {
  const value = JSON.stringify(annotationOf(plane, Annotation.paused));
  return `Someone else has paused it: ${Annotation.paused} is ${value}. Remove that annotation first.`;
}

/** A ClusterClass copies its control plane metadata to the machine template too. */
export function templatePauses(plane: ControlPlane): boolean {
  return plane.spec.machineTemplate.metadata?.annotations?.[Annotation.paused] !== undefined;
}
