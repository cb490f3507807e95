import { ActivityFailure, continueAsNew, scheduleActivity } from '@temporalio/workflow';
import { BACKUP_TIMEOUT_MS, type BackupActivities } from '../src/api/temporal/backup.js';
import type { EntityRef } from '../src/api/temporal/messages.js';
import { backoffMs } from './engine/engine.js';
import { brief, temporalEngine } from './engine/temporal.js';

/** A stream cannot be resumed, and the record in Kubernetes says when to try again. */
const ONE_ATTEMPT = {
  startToCloseTimeout: BACKUP_TIMEOUT_MS + 60_000,
  scheduleToStartTimeout: 60_000,
  heartbeatTimeout: 20_000,
  retry: { maximumAttempts: 1 },
};
/** A new policy makes a whole fleet due at once. */
const WHILE_BUSY = {
  urgent: { initialMs: 1_000, maximumMs: 10_000 },
  routine: { initialMs: 5_000, maximumMs: 300_000 },
};

/**
 * Lives as long as a BackupPolicy selects its control plane, and one run is one backup. It is no child of the control
 * plane's workflow, since upstream may run that control plane, and no repair may wait for it.
 */
export async function backup(ref: EntityRef): Promise<void> {
  const engine = temporalEngine<BackupActivities>();
  for (let [failures, refusals] = [0, 0]; !engine.historyIsLong(); ) {
    engine.clearWakeUps();
    const observed = await engine.run('observeBackup', 'See whether a backup is due', ref);
    if (!observed.ok) {
      engine.show(`The backups cannot be observed: ${observed.cause}`);
      await engine.sleepUntilWoken(`Observe again after: ${observed.cause}`, backoffMs(++failures));
      continue;
    }
    if (!observed.value) return;
    const { summary, due, urgent, recheckMs } = observed.value;
    engine.show(summary);
    if (!due) {
      failures = 0;
      await engine.sleepUntilWoken(summary, recheckMs);
      continue;
    }
    const result = await scheduleActivity('takeBackup', [ref], { ...ONE_ATTEMPT, summary: brief(summary) }).catch(
      (error: unknown) => {
        if (!(error instanceof ActivityFailure)) throw error;
      },
    );
    if (result === 'done') break;
    if (result === 'busy') {
      const ms = backoffMs(++refusals, urgent ? WHILE_BUSY.urgent : WHILE_BUSY.routine);
      await engine.sleepUntilWoken('Wait for a worker with room', ms * (0.5 + Math.random() / 2));
    } else await engine.sleepUntilWoken('Back off', backoffMs(++failures));
  }
  await continueAsNew<typeof backup>(ref);
}
