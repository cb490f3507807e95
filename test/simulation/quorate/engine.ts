import { failureType } from '../../../activities/failure.js';
import { causeOf } from '../../../src/api/cause.js';
import { withAttempt } from '../../../src/api/temporal/decision.js';
import { type Engine, type Outcome, STEP_POLICY } from '../../../workflows/engine/engine.js';
import type { Clock } from '../clock.js';

const ACTIVITIES_IN_A_RUN = 30;
const NEVER = new Promise<never>(() => {});

export interface Call<Activities> {
  name: keyof Activities & string;
  summary: string;
  args: unknown[];
}

/** Temporal in virtual time, for one workflow: the step policy, heartbeat timeouts, signals and timers. */
export abstract class VirtualEngine<Activities> implements Engine<Activities> {
  /** When the present sleep ends by itself. Undefined while the workflow is not asleep. */
  asleepUntil?: number;
  activitiesInRun = 0;
  protected policy: { scheduleToCloseTimeout: number; heartbeatTimeout: number; attempts?: number } = STEP_POLICY;
  private dirty = false;
  private carried?: unknown;
  private stopped = false;
  private rouse?: () => void;

  constructor(
    protected readonly world: { clock: Clock; invariants: { fail(invariant: string, what: string): void } },
  ) {}

  /** Makes one attempt, which calls `onSilence` if it stops heartbeating. */
  protected abstract perform(call: Call<Activities>, onSilence: () => void): Promise<unknown>;
  /** Hears what the workflow hears. */
  protected abstract onOutcome(call: Call<Activities>, outcome: Outcome<unknown>): void;

  wake(carried?: unknown): void {
    this.carried = this.dirty && !this.carried ? undefined : carried;
    this.dirty = true;
    this.rouse?.();
  }

  /** The workflow takes no further step. An activity that has begun goes on. */
  stop(): void {
    this.stopped = true;
  }

  async run(name: keyof Activities & string, summary: string, ...args: unknown[]): Promise<Outcome<never>> {
    const { clock } = this.world;
    const { retry } = STEP_POLICY;
    const deadline = clock.now + this.policy.scheduleToCloseTimeout;
    let attempts = 0;
    this.activitiesInRun++;
    for (
      let pause: number = retry.initialInterval;
      ;
      pause = Math.min(pause * retry.backoffCoefficient, retry.maximumInterval)
    ) {
      await clock.sleep(30);
      if (this.stopped) return NEVER;
      const outcome = await this.attempt({ name, summary, args }, ++attempts, deadline);
      if (outcome.ok || outcome.permanent || attempts === this.policy.attempts || clock.now + pause >= deadline) {
        if (this.stopped) return NEVER;
        this.onOutcome({ name, summary, args }, outcome);
        return outcome as Outcome<never>;
      }
      await clock.sleep(pause);
    }
  }

  private attempt(call: Call<Activities>, number: number, deadline: number): Promise<Outcome<unknown>> {
    const { world } = this;
    return new Promise((resolve) => {
      const timeOut = (): void => resolve({ ok: false, cause: 'the activity timed out', permanent: false });
      const cancel = world.clock.after(deadline - world.clock.now, timeOut);
      this.perform(call, () => world.clock.after(this.policy.heartbeatTimeout, timeOut))
        .then(
          (value) => resolve({ ok: true, value: withAttempt(value, number) }),
          (error) => {
            if (error instanceof TypeError || error instanceof RangeError)
              world.invariants.fail('crash', String(error.stack));
            resolve({ ok: false, cause: causeOf(error), permanent: failureType(error) === 'Permanent' });
          },
        )
        .then(cancel);
    });
  }

  clearWakeUps(): void {
    [this.dirty, this.carried] = [false, undefined];
  }

  expected(): unknown {
    return this.carried;
  }

  async sleepUntilWoken(_summary: string, ms?: number): Promise<void> {
    if (this.dirty) return;
    const { clock } = this.world;
    this.asleepUntil = clock.now + (ms ?? Infinity);
    let cancel: (() => void) | undefined;
    await new Promise<void>((resolve) => {
      this.rouse = resolve;
      if (ms !== undefined) cancel = clock.after(Math.max(1, ms), resolve);
    });
    cancel?.();
    this.asleepUntil = undefined;
  }

  sleep(_summary: string, ms: number): Promise<void> {
    return this.world.clock.sleep(ms);
  }

  now(): number {
    return this.world.clock.now;
  }

  show(): void {}

  historyIsLong(): boolean {
    return this.activitiesInRun >= ACTIVITIES_IN_A_RUN;
  }
}
