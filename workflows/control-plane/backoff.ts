import {
  type Decision,
  resultOf,
  type StepFailure,
  type StepReport,
  type StepResult,
} from '../../src/api/temporal/decision.js';
import { BACKOFF, backoffMs, type Outcome } from '../engine/engine.js';

/** A step may be due again this often right after it was done, because something else changed meanwhile. */
const FREE_REPEATS = 2;

interface Attempt {
  step: StepFailure['step'];
  count: number;
  retryAt: number;
  failure?: Omit<StepFailure, 'step'>;
}

/** Plain JSON, since it is carried across continue-as-new. */
export interface AttemptLog {
  generation?: number;
  attempts: Record<string, Attempt>;
}

/** Paces the steps that have been tried and are still due. Each backs off alone, so that it holds up no other. */
export class Attempts {
  constructor(readonly log: AttemptLog = { attempts: {} }) {}

  retryAt(key: string): number {
    return this.log.attempts[key]?.retryAt ?? 0;
  }

  record(
    key: string,
    step: StepFailure['step'],
    outcome: Outcome<StepResult | StepReport>,
    now: number,
    backoff = BACKOFF,
  ): void {
    const count = (this.log.attempts[key]?.count ?? 0) + 1;
    const attempt: Attempt = { step, count, retryAt: now };
    if (!outcome.ok) {
      attempt.retryAt += backoffMs(count, backoff);
      attempt.failure = { cause: outcome.cause, permanent: outcome.permanent };
    } else if (count > FREE_REPEATS) {
      attempt.retryAt += backoffMs(count - FREE_REPEATS, backoff);
      if (resultOf(outcome.value) === 'done')
        attempt.failure = {
          cause: 'it does not last; look for a webhook or a controller that undoes it',
          permanent: false,
        };
    }
    this.log.attempts[key] = attempt;
  }

  /** No retry outlives its reason, and a new spec gets a fresh start. */
  keepOnly(keys: string[], { generation }: Decision): void {
    const kept = generation === this.log.generation ? Object.entries(this.log.attempts) : [];
    this.log.attempts = Object.fromEntries(kept.filter(([key]) => keys.includes(key)));
    this.log.generation = generation;
  }

  stepFailures(): StepFailure[] {
    return Object.values(this.log.attempts).flatMap(({ step, failure }) => (failure ? { step, ...failure } : []));
  }

  /** The earliest retry that is still to come. */
  nextRetryAt(now: number): number {
    return Math.min(...Object.values(this.log.attempts).map(({ retryAt }) => (retryAt > now ? retryAt : Infinity)));
  }
}
