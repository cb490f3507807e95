import { EDITS } from './events/edits.js';
import { FAULTS } from './events/faults.js';
import { KUBELETS } from './events/kubelets.js';
import { RESTORE } from './events/restore.js';
import { SPACE } from './events/space.js';
import type { Stage } from './events/stage.js';
import { UPDATES } from './events/updates.js';

/** All that can happen in a story, in the words that scenarios and transcripts use. */
const EVENTS = [...EDITS, ...FAULTS, ...KUBELETS, ...SPACE, ...RESTORE, ...UPDATES];

export function happen(stage: Stage, event: string): void {
  for (const [pattern, apply] of EVENTS) {
    const match = event.match(pattern);
    if (!match) continue;
    stage.world.note('>', event);
    apply(stage, ...match.slice(1));
    return;
  }
  throw new Error(`unknown event: ${event}`);
}
