import type { Setback } from '../api/decision.js';
import { conditionOf } from '../plan/conditions.js';
import type { Plan } from '../plan/plan.js';

/**
 * The housekeeping that keeps failing, which only the workflow knows of and has written down. A plan made without it
 * would say `Working` for good where the status says `Settled`.
 */
export function writtenSetbacks({ situation, chores }: Plan): Setback[] {
  const notes = conditionOf(situation.plane, 'NeedsAttention')?.message?.split('\n') ?? [];
  return chores.flatMap(({ name, summary }) => {
    const lead = `${summary.replace(/\.$/, '')}. Cause: `;
    const cause = notes.find((note) => note.includes(lead))?.split(lead)[1];
    return cause === undefined ? [] : [{ step: name, cause, permanent: false }];
  });
}
