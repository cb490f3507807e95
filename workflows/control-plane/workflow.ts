import { allHandlersFinished, condition, makeContinueAsNewFunc } from '@temporalio/workflow';
import type { ControlPlaneActivities } from '../../activities/control-plane/control-plane.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import type { PacingActivities } from '../../src/api/temporal/pacing-messages.js';
import { temporalEngine } from '../engine/temporal.js';
import { acceptHolds } from '../updates.js';
import { type Carried, runOperation } from './run.js';
import { handedOn } from './search-attributes.js';
import { childTasks } from './task.js';
import { visibility } from './visibility.js';

/** Lives as long as its control plane. Every run begins by observing, so none needs an earlier one's wake-ups. */
export async function controlPlane(ref: EntityRef, carried?: Carried): Promise<void> {
  const engine = temporalEngine<ControlPlaneActivities & PacingActivities>();
  acceptHolds(engine, ref);
  const next = await runOperation({ ...engine, ...visibility(), ...childTasks(ref) }, ref, carried);
  for (;;) {
    await condition(allHandlersFinished);
    if (!next) return;
    const options = await handedOn();
    // An update can arrive while the worker is asked, and would end with this run.
    if (allHandlersFinished()) return makeContinueAsNewFunc<typeof controlPlane>(options)(ref, next);
  }
}
