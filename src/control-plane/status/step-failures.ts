// Upstream's CRDs have no field for a step that keeps failing, so a condition's message holds it. Only this file knows its form.

import type { ControlPlane } from '../../api/control-plane.js';
import type { HousekeepingTask, StepFailure } from '../../api/temporal/decision.js';
import { conditionOf } from '../../objects/conditions.js';

export function failureNote(summary: string, cause = ''): string {
  return `This step keeps failing, and is tried again: ${summary.replace(/\.$/, '')}. Cause: ${cause}`;
}

/**
 * The housekeeping that keeps failing, which only the workflow knows of and has written down. A plan made without it
 * would say `Working` forever where the status says `Settled`.
 */
export function writtenFailures(plane: ControlPlane, housekeeping: HousekeepingTask[]): StepFailure[] {
  const notes = conditionOf(plane, 'NeedsAttention')?.message?.split('\n') ?? [];
  return housekeeping.flatMap(({ name, summary }) => {
    const lead = failureNote(summary);
    const cause = notes.find((note) => note.startsWith(lead))?.slice(lead.length);
    return cause === undefined ? [] : [{ step: name, cause, permanent: false }];
  });
}
