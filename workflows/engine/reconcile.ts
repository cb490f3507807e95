import type { EntityRef } from '../../src/api/temporal/messages.js';
import type { Memory, RoleActivities, RoleName, RoleStatus } from '../../src/api/temporal/standalone.js';
import { backoffMs, type Engine } from './engine.js';

/** A step that is due again as soon as it has run, such as a refused eviction, is repeated at least this often. */
const MAX_REPEAT_MS = 20_000;
const LAST_WAKE_UP_MS = 5_000;

/**
 * An object's reconcile loop: one activity for each step that is due, and sleep in between, until the object is gone.
 * Returns what the next run starts from, if one is needed.
 */
export async function reconcile(
  engine: Engine<RoleActivities>,
  role: RoleName,
  ref: EntityRef,
  carried: Memory = {},
): Promise<Memory | undefined> {
  let last: RoleStatus = { gone: false, state: `Observe ${ref.name}`, memory: carried };
  let failures = 0;
  let repeats = 0;

  while (!engine.historyIsLong()) {
    const { step, state, memory } = last;
    engine.clearWakeUps();
    const outcome = await engine.run(step?.activity ?? `${role}Observe`, step?.summary ?? state, ref, memory);

    if (!outcome.ok) {
      const cause = `${step?.summary ?? 'Observing'} failed: ${outcome.cause}`;
      engine.show(cause);
      await engine.run(`${role}ReportFailure`, cause, ref, cause);
      await engine.sleepUntilWoken('Back off', backoffMs(++failures));
      last = { ...last, step: undefined };
      continue;
    }

    last = outcome.value;
    if (last.gone) {
      // The watcher's last wake-up would otherwise start an empty run, which the UI shows in place of this one.
      if (step) await engine.sleepUntilWoken('Gone', LAST_WAKE_UP_MS);
      return undefined;
    }
    engine.show(last.state);
    if (step || !last.step) failures = 0;
    repeats = step && step.summary === last.step?.summary ? repeats + 1 : 0;
    if (!last.step) await engine.sleepUntilWoken(last.state, last.againInMs);
    else if (repeats > 0)
      await engine.sleepUntilWoken(last.state, Math.min(backoffMs(repeats), MAX_REPEAT_MS, last.againInMs ?? Infinity));
  }
  return last.memory;
}
