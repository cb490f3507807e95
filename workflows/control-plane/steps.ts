import type { ControlPlaneActivities } from '../../activities/control-plane/control-plane.js';
import {
  type Change,
  type Decision,
  type HousekeepingTask,
  INTENT_LIFE_MS,
  isFirstAttempt,
  type Step,
  type StepFailure,
  type StepReport,
  type StepResult,
} from '../../src/api/temporal/decision.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import type { Saga } from '../../src/api/temporal/standing.js';
import { BACKOFF, backoffMs, type Engine, type Outcome, STEP_POLICY, type TaskRun } from '../engine/engine.js';
import type { Attempts } from './backoff.js';
import { Expectations } from './expected.js';

type StepOutcome = Outcome<StepResult | StepReport>;

/**
 * One round of a saga. It is repeated while the planner names the saga, skips what is not due, and ends at a wait.
 * So a saga can be entered at any point, and never decides whether a step is safe.
 */
export interface SagaDefinition {
  backoff: typeof BACKOFF;
  run(steps: Steps): Promise<void>;
}

/** The durable steps that sagas are made of. Each does nothing unless the planner's latest decision asks for it. */
export class Steps {
  decision?: Decision;
  /** The control plane no longer exists, or is no longer ours. */
  gone = false;
  /** The saga that is running. When the planner names another, this one takes no further step. */
  private saga?: Saga;
  private backoff = BACKOFF;
  /** What this round has done. */
  private round?: 'acted' | 'waited';
  private recheckAt = Infinity;
  /** The ID of the task whose child workflow may be running. It is cancelled if the task's record goes. */
  private task?: string;
  private readonly expectations = new Expectations();

  constructor(
    private readonly engine: Engine<ControlPlaneActivities>,
    private readonly ref: EntityRef,
    private readonly attempts: Attempts,
    /** When to observe once more, because an attempt that was given up may still write until then. */
    public confirmAt?: number,
  ) {}

  /** Observes until it has a decision, or until the history is too long for another try. */
  async observe(): Promise<void> {
    const { engine, attempts } = this;
    this.decision = undefined;
    for (let failures = 1; !engine.historyIsLong(); failures++) {
      engine.clearWakeUps();
      const began = engine.now();
      const outcome = await engine.run('observe', 'Observe, plan and write status', this.ref, attempts.stepFailures());
      if (this.confirmAt && this.confirmAt <= began) this.confirmAt = undefined;
      else this.confirmIfGivenUp(began, outcome);
      if (outcome.ok) return this.accept(outcome.value);
      engine.show(`The control plane cannot be observed: ${outcome.cause}`);
      if (outcome.permanent) await engine.presentRefusal?.(outcome.cause);
      await engine.sleepUntilWoken(`Observe again after: ${outcome.cause}`, backoffMs(failures));
    }
  }

  /** Repeats a saga's round, with housekeeping before it, while the planner keeps naming its saga. Without one, it idles. */
  async follow(saga?: Saga, definition?: SagaDefinition): Promise<void> {
    [this.saga, this.backoff] = [saga, definition?.backoff ?? BACKOFF];
    while (this.current()) {
      this.round = undefined;
      await this.housekeep();
      await definition?.run(this);
      if (!this.round) await this.wait();
    }
  }

  async take(action: Change, title: string): Promise<void> {
    const { next, housekeeping = [] } = this.current() ?? {};
    if (this.round === 'waited') return;
    if (next?.action !== action || housekeeping.some(({ prerequisite }) => prerequisite)) return;
    const { reason, code: _, ...step } = next;
    if (this.attempts.retryAt(changeKey(next)) > this.engine.now()) return;
    const outcome = await this.run(changeKey(next), action, true, (thenObserve) =>
      this.engine.run(action, this.summary(title, reason), this.ref, step, thenObserve),
    );
    await this.observeAfterStep(outcome);
  }

  /** `reasons` are those of the `Waiting` and `Blocked` conditions. */
  async waitFor(title: string, ...reasons: string[]): Promise<void> {
    if (!this.round && reasons.includes(this.current()?.next.code ?? '')) await this.wait(title);
  }

  /** Claims the task that is due, runs it as a child workflow, and waits for its end. */
  async runTask(title: string, policy: Omit<TaskRun['policy'], 'startToCloseTimeout'>): Promise<void> {
    await this.take('startTask', title);
    const { task, next } = this.current() ?? {};
    if (task?.phase === 'claimed' && next?.code === 'Task' && task.id !== this.task) {
      const { id, summary, timeoutMs } = task;
      this.task = id;
      await this.engine.startTask?.({
        id,
        summary: this.summary(title, summary),
        policy: { ...policy, startToCloseTimeout: timeoutMs },
      });
    }
    await this.waitFor(title, 'Task');
  }

  private summary(title: string | undefined, reason: string): string {
    return [this.decision?.display?.standing.progress, title, reason].filter(Boolean).join(' | ');
  }

  private async housekeep(): Promise<void> {
    const { engine, attempts } = this;
    const due = this.current()?.housekeeping.filter((task) => attempts.retryAt(taskKey(task)) <= engine.now()) ?? [];
    let outcome: StepOutcome | undefined;
    for (const task of due) {
      outcome = await this.run(taskKey(task), task.name, task === due.at(-1), (thenObserve) =>
        engine.run(task.name, task.summary, this.ref, thenObserve),
      );
      // It has used up a step's time, and status must not wait for more.
      if (!outcome.ok) break;
    }
    if (outcome) await this.observeAfterStep(outcome);
  }

  /** A step observes afterwards if it is the last one due, unless status has to tell of a step that keeps failing. */
  private async run(
    key: string,
    name: StepFailure['step'],
    isLast: boolean,
    activity: (thenObserve: boolean) => Promise<StepOutcome>,
  ): Promise<StepOutcome> {
    const { engine, attempts } = this;
    if (this.decision) this.expectations.noteStep(this.decision);
    engine.clearWakeUps();
    const began = engine.now();
    const outcome = await activity(isLast && attempts.stepFailures().length === 0);
    this.confirmIfGivenUp(began, outcome);
    attempts.record(key, name, outcome, engine.now(), this.backoff);
    return outcome;
  }

  /**
   * An attempt that was given up may still write what is no longer wanted, to an object that nobody watches.
   * A retry that succeeds does not rule that out: the first may read the object's version only afterwards.
   */
  private confirmIfGivenUp(began: number, outcome: Outcome<unknown>): void {
    const now = this.engine.now();
    if (now - began < STEP_POLICY.heartbeatTimeout || (outcome.ok && isFirstAttempt(outcome.value))) return;
    this.confirmAt = now + INTENT_LIFE_MS;
  }

  private async wait(title?: string): Promise<void> {
    const { engine } = this;
    const now = engine.now();
    const until = Math.min(this.recheckAt, this.confirmAt ?? Infinity, this.attempts.nextRetryAt(now));
    // The advice that follows the first sentence would not fit on the timeline.
    const [reason = ''] = this.decision?.next.reason.split(/(?<=\.) /) ?? [];
    const crossed = engine.expected() !== undefined;
    await engine.sleepUntilWoken(this.summary(title, reason), until === Infinity ? undefined : until - now);
    this.round = 'waited';
    const present = engine.now() < until && !engine.historyIsLong() ? this.decision : undefined;
    const decision = present && this.expectations.weigh(engine.expected(), present, crossed);
    if (!decision) return this.observe();
    engine.clearWakeUps();
    if (decision !== present) await this.accept(decision);
  }

  private async observeAfterStep(outcome: StepOutcome): Promise<void> {
    this.round = 'acted';
    const decision = outcome.ok && typeof outcome.value !== 'string' && outcome.value.decision;
    if (decision && this.attempts.stepFailures().length === 0 && !this.engine.historyIsLong())
      await this.accept(decision);
    else await this.observe();
  }

  private current(): Decision | undefined {
    return this.decision && this.decision.saga === this.saga ? this.decision : undefined;
  }

  private async accept(decision: Decision | null): Promise<void> {
    const task = decision?.task;
    if (this.task && task?.id !== this.task) await this.engine.cancelTask?.(this.task);
    this.task = task?.phase === 'running' || (task?.phase === 'claimed' && task.id === this.task) ? task.id : undefined;
    this.gone = !decision;
    if (!decision) return;
    this.decision = decision;
    const { next, housekeeping, recheckMs = Infinity } = decision;
    this.recheckAt = this.engine.now() + recheckMs;
    this.attempts.keepOnly([changeKey(next), ...housekeeping.map(taskKey)], decision);
    await this.engine.present?.(decision, this.saga);
  }
}

function changeKey({ action, machine, memberId }: Step): string {
  // A Machine that is still to be made has a name only while its intent lives.
  return action === 'createMachine' ? action : `${action} ${machine} ${memberId}`;
}

function taskKey({ name, summary }: HousekeepingTask): string {
  return `${name} ${summary}`;
}
