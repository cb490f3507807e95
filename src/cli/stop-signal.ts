import type { Logger } from 'pino';
import { STEP_POLICY } from '../../workflows/engine/engine.js';
import { handleSignals } from './signals.js';

const STOP_DEADLINE_MS = STEP_POLICY.scheduleToCloseTimeout + 5_000;

/** The first SIGINT or SIGTERM aborts it. Ending at once is safe too, and only makes the next worker wait. */
export function stopSignal(log: Logger): AbortSignal {
  const stop = new AbortController();
  function giveUp(): never {
    log.warn('stopped with work unfinished');
    process.exit(1);
  }
  function onSignal(): void {
    if (stop.signal.aborted) giveUp();
    log.info('stopping');
    stop.abort();
    setTimeout(giveUp, STOP_DEADLINE_MS).unref();
  }
  handleSignals(['SIGINT', 'SIGTERM'], onSignal);
  return stop.signal;
}
