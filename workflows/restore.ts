import { ActivityFailure, continueAsNew, scheduleActivity } from '@temporalio/workflow';
import type { EntityRef } from '../src/api/temporal/messages.js';
import { BUILD_TIMEOUT_MS, type RestoreActivities } from '../src/api/temporal/restore.js';
import { backoffMs } from './engine/engine.js';
import { brief, temporalEngine } from './engine/temporal.js';

/** The ClusterRestore says whether to try again. */
const ONE_ATTEMPT = {
  startToCloseTimeout: BUILD_TIMEOUT_MS,
  scheduleToStartTimeout: 60_000,
  heartbeatTimeout: 10_000,
  retry: { maximumAttempts: 1 },
};
const RETRY = { initialMs: 1_000, maximumMs: 15_000 };

/** Takes one ClusterRestore through its phases. That object has the consent and the record, so this can be lost at any point. */
export async function restore(ref: EntityRef): Promise<void> {
  const engine = temporalEngine<RestoreActivities>();
  let summary = 'Check';
  for (let [failures, builds] = [0, 0]; !engine.historyIsLong(); ) {
    engine.clearWakeUps();
    const outcome = await engine.run('advanceRestore', summary, ref);
    if (!outcome.ok) {
      engine.show(`${summary} failed: ${outcome.cause}`);
      await engine.sleepUntilWoken(`Try again after: ${outcome.cause}`, backoffMs(++failures, RETRY));
      continue;
    }
    if (!outcome.value) return;
    const { next, recheckMs } = outcome.value;
    [summary, failures] = [outcome.value.summary, 0];
    engine.show(summary);
    if (next === 'build')
      await scheduleActivity('buildRestore', [ref], { ...ONE_ATTEMPT, summary: brief(summary) }).catch(
        async (error: unknown) => {
          if (!(error instanceof ActivityFailure)) throw error;
          await engine.sleep('Back off', backoffMs(++builds, RETRY));
        },
      );
    else if (!next) await engine.sleepUntilWoken(summary, recheckMs);
  }
  await continueAsNew<typeof restore>(ref);
}
