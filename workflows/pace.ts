import type { EntityRef } from '../src/api/messages.js';
import type { PacingActivities } from '../src/api/pacing-messages.js';
import { backoffMs, type Engine } from './engine.js';

/** One run of a policy's workflow. It carries nothing to the next: grants and approvals are in Kubernetes. */
export async function pace(
  engine: Engine<PacingActivities>,
  ref: EntityRef,
  showMarkdown: (details: string) => void,
): Promise<'gone' | 'goesOn'> {
  for (let failures = 0; !engine.historyIsLong(); ) {
    engine.clearWakeUps();
    const outcome = await engine.run('observePolicy', 'Give turns, and write status', ref);
    if (!outcome.ok) {
      engine.show(`The policy cannot be observed: ${outcome.cause}`);
      await engine.sleepUntilWoken(`Observe again after: ${outcome.cause}`, backoffMs(++failures));
      continue;
    }
    if (!outcome.value) return 'gone';
    failures = 0;
    showMarkdown(outcome.value.details);
    await engine.sleepUntilWoken('Wait for news, a deadline or a window', outcome.value.recheckMs);
  }
  return 'goesOn';
}
