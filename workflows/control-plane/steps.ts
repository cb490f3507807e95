import type { ControlPlaneActivities } from '../../activities/control-plane/control-plane.js';
import {
  type Change,
  type Decision,
  type HousekeepingTask,
  INTENT_LIFE_MS,
  type Step,
} from '../../src/api/temporal/decision.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import type { Saga } from '../../src/api/temporal/standing.js';
import { backoffMs, type Engine, STEP_POLICY } from '../engine/engine.js';
import type { Attempts } from './backoff.js';

/** The durable steps that sagas are made of. Each does nothing unless the planner's latest decision asks for it. */
export class Steps {
  decision?: Decision;
  /** The control plane no longer exists, or is no longer ours. */
  gone = false;
  /** The saga that is running. When the planner names another, this one takes no further step. */
  private saga?: Saga;
  private moved = false;
  private recheckAt = Infinity;

  constructor(
    private readonly engine: Engine<ControlPlaneActivities>,
    private readonly ref: EntityRef,
    private readonly attempts: Attempts,
    /** When to look once more, because an attempt that was given up may still write until then. */
    public confirmAt?: number,
  ) {}

  /** Observes until it has a decision, or until the history is too long for another try. */
  async look(): Promise<void> {
    const { engine, attempts } = this;
    this.decision = undefined;
    for (let failures = 1; !engine.historyIsLong(); failures++) {
      engine.clearWakeUps();
      const began = engine.now();
      const outcome = await engine.run('observe', 'Observe, plan and write status', this.ref, attempts.stepFailures());
      if (this.confirmAt && this.confirmAt <= began) this.confirmAt = undefined;
      else if (engine.now() - began >= STEP_POLICY.heartbeatTimeout) this.confirmAt = engine.now() + INTENT_LIFE_MS;
      if (outcome.ok) return this.accept(outcome.value);
      engine.show(`The control plane cannot be observed: ${outcome.cause}`);
      if (outcome.permanent) await engine.presentRefusal?.(outcome.cause);
      await engine.sleepUntilWoken(`Observe again after: ${outcome.cause}`, backoffMs(failures));
    }
  }

  /** Repeats a runbook, with housekeeping before it and a wait after it, while the planner keeps naming its saga. */
  async follow(saga: Saga | undefined, runbook: (steps: Steps) => Promise<void>): Promise<void> {
    this.saga = saga;
    while (this.current()) {
      this.moved = false;
      await this.keepHouse();
      await runbook(this);
      if (!this.moved) await this.wait();
    }
  }

  async take(action: Change): Promise<void> {
    const { next, housekeeping = [] } = this.current() ?? {};
    if (next?.action !== action || housekeeping.some(({ prerequisite }) => prerequisite)) return;
    const { reason, ...step } = next;
    if (this.attempts.retryAt(changeKey(next)) > this.engine.now()) return;
    const outcome = await this.engine.run(action, reason, this.ref, step);
    this.attempts.record(changeKey(next), action, outcome, this.engine.now());
    await this.lookAfterStep();
  }

  private async keepHouse(): Promise<void> {
    const { engine, attempts } = this;
    const due = this.current()?.housekeeping.filter((task) => attempts.retryAt(taskKey(task)) <= engine.now()) ?? [];
    for (const task of due) {
      const began = engine.now();
      const outcome = await engine.run(task.name, task.summary, this.ref);
      // An attempt that was given up may still write what is no longer wanted, to an object that nobody watches.
      // A retry that succeeds does not rule that out: the first may read the object's version only afterwards.
      if (engine.now() - began >= STEP_POLICY.heartbeatTimeout) this.confirmAt = engine.now() + INTENT_LIFE_MS;
      attempts.record(taskKey(task), task.name, outcome, engine.now());
      // It has used up a step's time, and status must not wait for more.
      if (!outcome.ok) break;
    }
    if (due.length > 0) await this.lookAfterStep();
  }

  private async wait(): Promise<void> {
    const now = this.engine.now();
    const until = Math.min(this.recheckAt, this.confirmAt ?? Infinity, this.attempts.nextRetryAt(now));
    // The advice that follows the first sentence would not fit on the timeline.
    const [summary = ''] = this.decision?.next.reason.split(/(?<=\.) /) ?? [];
    await this.engine.sleepUntilWoken(summary, until === Infinity ? undefined : until - now);
    await this.look();
  }

  private async lookAfterStep(): Promise<void> {
    this.moved = true;
    await this.look();
  }

  private current(): Decision | undefined {
    return this.decision && this.decision.saga === this.saga ? this.decision : undefined;
  }

  private async accept(decision: Decision | null): Promise<void> {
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
