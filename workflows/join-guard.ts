import { continueAsNew } from '@temporalio/workflow';
import type { GuardActivities, GuardMemory, GuardProgress } from '../src/api/temporal/join-guard.js';
import type { EntityRef } from '../src/api/temporal/messages.js';
import { backoffMs } from './engine/engine.js';
import { temporalEngine } from './engine/temporal.js';

/** Keeps a KubeOne pool joinable until it is gone: one activity for each step that is due, and sleep in between. */
export async function joinGuard(ref: EntityRef, carried: GuardMemory = {}): Promise<void> {
  const engine = temporalEngine<GuardActivities>();
  let memory = carried;
  let step: GuardProgress['step'];
  let failures = 0;

  while (!engine.historyIsLong()) {
    engine.clearWakeUps();
    const summary = step?.summary ?? `Observe ${ref.name}.`;
    const outcome = await engine.run(`joinGuard${step?.name ?? 'Observe'}`, summary, ref, memory);

    if (!outcome.ok) {
      const cause = `${summary} That failed: ${outcome.cause}`;
      engine.show(cause);
      await engine.run('joinGuardReportFailure', cause, ref, cause);
      // Wake-ups do not cut this short, or a busy pool would repeat a refused write without pause.
      await engine.sleep('Back off', backoffMs(++failures));
      step = undefined;
      continue;
    }

    const progress = outcome.value;
    if (progress.gone) return;
    // An observation that only names the failing step again is no success.
    if (step || !progress.step) failures = 0;
    ({ step, memory } = progress);
    engine.show(progress.state);
    if (!step) await engine.sleepUntilWoken(progress.state, progress.againInMs);
  }
  await continueAsNew<typeof joinGuard>(ref, memory);
}
