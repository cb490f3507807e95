import { continueAsNew } from '@temporalio/workflow';
import type { LocalActivities } from '../src/api/local.js';
import type { EntityRef } from '../src/api/temporal/messages.js';
import { backoffMs } from './engine/engine.js';
import { temporalEngine } from './engine/temporal.js';

export function localCluster(ref: EntityRef): Promise<void> {
  return reconcile('reconcileLocalCluster', `reconcile the network of ${ref.name}`, ref);
}

export function localMachine(ref: EntityRef): Promise<void> {
  return reconcile('reconcileLocalMachine', `reconcile the host of ${ref.name}`, ref);
}

async function reconcile(activity: keyof LocalActivities, summary: string, ref: EntityRef): Promise<void> {
  const engine = temporalEngine<LocalActivities>();
  for (let failures = 0; !engine.historyIsLong(); ) {
    engine.clearWakeUps();
    const outcome = await engine.run(activity, summary, ref);
    failures = outcome.ok ? 0 : failures + 1;
    const report = outcome.ok ? outcome.value : { summary: outcome.cause, againInMs: backoffMs(failures) };
    engine.show(report.summary);
    if (report.gone) return;
    await engine.sleepUntilWoken(report.summary, report.againInMs);
  }
  await continueAsNew(ref);
}
