import { conditionOf } from '../../src/objects/conditions.js';
import { STEP_FAILED } from '../../src/standalone/plan.js';
import type { EventWriter } from '../events.js';
import type { Fleet } from './fleet.js';

/** A condition that is older when it is first seen was there before this process, or before a gap in its watch. */
const RECENT_MS = 60_000;

/** Their messages quote a server's refusal, which may quote the object. Events travel further than a status does. */
const QUOTING = ['StepFailing', 'ObservationRefused', STEP_FAILED];

/** Writes an Event when a control plane or a pool becomes blocked, or is blocked for another reason. */
export function announceBlocks({ groups, serves }: Fleet, events: Pick<EventWriter, 'announce'>): void {
  groups.onChange(({ before, after }) => {
    if (!after || !serves(after)) return;
    for (const type of ['Blocked', STEP_FAILED]) {
      const [last, present] = [conditionOf(before, type), conditionOf(after, type)];
      if (present?.status !== 'True' || (last?.status === 'True' && last.reason === present.reason)) continue;
      if (!before && Date.parse(present.lastTransitionTime ?? '') < Date.now() - RECENT_MS) continue;
      const { reason = type } = present;
      const detail = QUOTING.includes(reason) ? `Its condition ${type} has the cause.` : present.message;
      events.announce(after, {
        type: 'Warning',
        reason: 'Blocked',
        message: `${reason}: ${detail}`,
        identity: `${reason} ${present.lastTransitionTime}`,
      });
    }
  });
}
