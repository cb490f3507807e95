import { allHandlersFinished, condition, continueAsNew, setCurrentDetails } from '@temporalio/workflow';
import type { EntityRef } from '../src/api/messages.js';
import type { PacingActivities } from '../src/api/pacing-messages.js';
import { temporalEngine } from './entity.js';
import { pace } from './pace.js';
import { acceptApprovals } from './updates.js';

/** Lives as long as its RolloutPolicy, and decides whose turn it is. */
export async function rolloutPolicy(ref: EntityRef): Promise<void> {
  const engine = temporalEngine<PacingActivities>();
  acceptApprovals(engine, ref);
  const ending = await pace(engine, ref, setCurrentDetails);
  await condition(allHandlersFinished);
  if (ending === 'goesOn') await continueAsNew<typeof rolloutPolicy>(ref);
}
