import { allHandlersFinished, condition, continueAsNew, setCurrentDetails } from '@temporalio/workflow';
import type { EntityRef } from '../src/api/temporal/messages.js';
import type { PacingActivities } from '../src/api/temporal/pacing-messages.js';
import { backoffMs, type Engine } from './engine/engine.js';
import { temporalEngine } from './engine/temporal.js';
import { acceptApprovals } from './updates.js';

/** Lives as long as its RolloutPolicy, and decides whose turn it is. */
export async function rolloutPolicy(ref: EntityRef): Promise<void> {
  const engine = temporalEngine<PacingActivities>();
  acceptApprovals(engine, ref);
  const ending = await reconcilePolicy(engine, ref, setCurrentDetails);
  await condition(allHandlersFinished);
  if (ending === 'goesOn') await continueAsNew<typeof rolloutPolicy>(ref);
}

/** One run of a policy's workflow. It carries nothing to the next: grants and approvals are in Kubernetes. */
export async function reconcilePolicy(
  engine: Engine<PacingActivities>,
  ref: EntityRef,
  showMarkdown: (details: string) => void,
): Promise<'gone' | 'goesOn'> {
  for (let failures = 0; !engine.historyIsLong(); ) {
    engine.clearWakeUps();
    const outcome = await engine.run('observePolicy', 'Grant turns, and write status', ref);
    if (!outcome.ok) {
      engine.show(`The policy cannot be observed: ${outcome.cause}`);
      await engine.sleepUntilWoken(`Observe again after: ${outcome.cause}`, backoffMs(++failures));
      continue;
    }
    if (!outcome.value) return 'gone';
    failures = 0;
    showMarkdown(outcome.value.details);
    await engine.sleepUntilWoken('Wait for an event, a deadline or a window', outcome.value.recheckMs);
  }
  return 'goesOn';
}
