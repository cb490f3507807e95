import type { ControlPlaneActivities } from '../../activities/control-plane/control-plane.js';
import { INTENT_LIFE_MS } from '../../src/api/temporal/decision.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import type { Saga } from '../../src/api/temporal/standing.js';
import type { Engine } from '../engine/engine.js';
import { type AttemptLog, Attempts } from './backoff.js';
import { SAGAS } from './sagas/index.js';
import { Steps } from './steps.js';

/** Plain JSON, handed from one run to the next. */
export interface Carried extends AttemptLog {
  confirmAt?: number;
  /** The operation that the run has left unfinished. */
  unfinished?: Saga;
}

/**
 * One run of a control plane's workflow: idle until an operation is due, then that operation.
 * Returns what the next run starts from, or undefined when the control plane is gone.
 */
export async function runOperation(
  engine: Engine<ControlPlaneActivities>,
  ref: EntityRef,
  carried?: Carried,
): Promise<Carried | undefined> {
  const attempts = new Attempts(carried);
  // A new workflow may follow one that was lost with an activity in flight.
  const steps = new Steps(engine, ref, attempts, carried ? carried.confirmAt : engine.now() + INTENT_LIFE_MS);
  await steps.observe();
  await steps.follow();
  const saga = steps.decision?.saga;
  if (saga) await steps.follow(saga, SAGAS[saga]);
  const unfinished = (steps.decision ? steps.decision.saga : saga) === saga ? saga : undefined;
  return steps.gone ? undefined : { ...attempts.log, confirmAt: steps.confirmAt, unfinished };
}
