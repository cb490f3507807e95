import {
  ActivityFailure,
  ApplicationFailure,
  condition,
  defineSignal,
  scheduleActivity,
  setCurrentDetails,
  setHandler,
  sleep,
  workflowInfo,
} from '@temporalio/workflow';
import { WAKE } from '../../src/api/temporal/messages.js';
import { markdown } from '../../src/api/text.js';
import { type Engine, type Outcome, STEP_POLICY } from './engine.js';

/** Replaying a history costs about a millisecond an event, and every restart replays them all. */
const MAX_EVENTS = 300;

/** Temporal as the engine of one entity workflow. Call it first, so that the wake-up signal has a handler. */
export function temporalEngine<Activities>(): Engine<Activities> {
  let dirty = false;
  let expected: unknown;
  setHandler(defineSignal<[unknown?]>(WAKE), (carried) => {
    expected = dirty && !expected ? undefined : carried;
    dirty = true;
  });

  return {
    async run(name, summary, ...args) {
      try {
        return { ok: true, value: await scheduleActivity(name, args, { ...STEP_POLICY, summary: brief(summary) }) };
      } catch (error) {
        if (error instanceof ActivityFailure) return failed(error);
        throw error;
      }
    },
    clearWakeUps() {
      [dirty, expected] = [false, undefined];
    },
    expected: () => expected,
    async sleepUntilWoken(summary, ms) {
      if (dirty) return;
      if (ms === undefined) await condition(() => dirty);
      else await condition(() => dirty, Math.max(1, Math.ceil(ms)), { summary: brief(summary) });
    },
    sleep: (summary, ms) => sleep(ms, { summary: brief(summary) }),
    now: () => Date.now(),
    show: (details) => setCurrentDetails(markdown(details)),
    historyIsLong: () => workflowInfo().historyLength >= MAX_EVENTS,
  };
}

function failed({ cause }: ActivityFailure): Outcome<never> {
  // When the step's time runs out, the timeout wraps the last attempt's own failure.
  const last = cause?.cause instanceof ApplicationFailure ? cause.cause : cause;
  const permanent = last instanceof ApplicationFailure && last.type === 'Permanent';
  return { ok: false, cause: last?.message ?? 'the activity failed', permanent };
}

/** Temporal refuses a summary of more than 400 bytes, and its UI may read one as Markdown. */
export function brief(summary: string): string {
  const text = summary.replace(/[^ -~]|["\\`<]|\](?=\()/g, "'");
  return text.length > 200 ? `${text.slice(0, 197)}...` : text;
}
