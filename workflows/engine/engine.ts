import type { Decision } from '../../src/api/temporal/decision.js';
import type { Saga } from '../../src/api/temporal/standing.js';

export type Outcome<T> = { ok: true; value: T } | { ok: false; cause: string; permanent: boolean };

type Arguments<F> = F extends (...args: infer A) => unknown ? A : never;
type Result<F> = F extends (...args: never[]) => Promise<infer R> ? R : never;

/** What an entity workflow needs from durable execution. Temporal is one engine, and virtual time another. */
export interface Engine<Activities> {
  /** Runs an activity under the step policy. A failure is a value, because the answer to it is always to observe again. */
  run<Name extends keyof Activities & string>(
    name: Name,
    summary: string,
    ...args: Arguments<Activities[Name]>
  ): Promise<Outcome<Result<Activities[Name]>>>;
  /** Call before each observation, so that a change during it causes another. */
  clearWakeUps(): void;
  /** Returns at once after a wake-up since `clearWakeUps`. Without `ms` it sets no timer. */
  sleepUntilWoken(summary: string, ms?: number): Promise<void>;
  /** What the latest wake-up since `clearWakeUps` has carried, unless one of them carried nothing. Anybody may have sent it. */
  expected(): unknown;
  sleep(summary: string, ms: number): Promise<void>;
  now(): number;
  /** Sets the text that the Temporal UI shows as current details. */
  show(details: string): void;
  /** Shows a control plane's decision. `running` is the saga that this run has begun. */
  present?(decision: Decision, running: Saga | undefined): Promise<void>;
  /** Shows that there is no decision, and will be none until a person acts. */
  presentRefusal?(cause: string): Promise<void>;
  /** Runs a long task beside the workflow, which may end first. An ID is run only once. */
  startTask?(task: TaskRun): Promise<void>;
  cancelTask?(id: string): Promise<void>;
  historyIsLong(): boolean;
}

export interface TaskRun {
  id: string;
  summary: string;
  /** In milliseconds. A retry finds the task begun and does nothing, unless the first attempt failed before that. */
  policy: { startToCloseTimeout: number; heartbeatTimeout: number; retry: { maximumAttempts: number } };
}

/** A step's retries total 30 s at most, so status never starves and no retry outlives its reason. In milliseconds. */
export const STEP_POLICY = {
  scheduleToCloseTimeout: 30_000,
  // When workers fall behind, a step that began any later would run out of time, and its work would be wasted.
  scheduleToStartTimeout: 20_000,
  heartbeatTimeout: 5_000,
  retry: { initialInterval: 200, backoffCoefficient: 2, maximumInterval: 4_000 },
} as const;

/** The pause after a step has used up its retries. It doubles with each failure in a row. */
export const BACKOFF = { initialMs: 1_000, maximumMs: 60_000 };

export function backoffMs(failures: number, { initialMs, maximumMs } = BACKOFF): number {
  return Math.min(initialMs * 2 ** (failures - 1), maximumMs);
}
