import { continueAsNew } from '@temporalio/workflow';
import type { EntityRef } from '../src/api/messages.js';
import { temporalEngine } from './entity.js';
import type { AttemptLog } from './sagas/attempts.js';
import { runOperation } from './sagas/run.js';

/** Lives as long as its control plane. Every run begins by observing, so none needs an earlier one's wake-ups. */
export async function controlPlane(ref: EntityRef, carried?: AttemptLog): Promise<void> {
  const next = await runOperation(temporalEngine(), ref, carried);
  if (next) await continueAsNew<typeof controlPlane>(ref, next);
}
