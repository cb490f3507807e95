import {
  type ControlPlaneActivities,
  controlPlaneActivities,
} from '../../../activities/control-plane/control-plane.js';
import { failureType } from '../../../activities/failure.js';
import { causeOf } from '../../../src/api/cause.js';
import type { Decision } from '../../../src/api/decision.js';
import { DEFAULT_GRACE } from '../../../src/plan/last-known.js';
import { type Engine, type Outcome, STEP_POLICY } from '../../../workflows/engine.js';
import { modelPki } from '../world/pki.js';
import type { World } from '../world/world.js';
import { Attempt, type Gremlin } from './attempt.js';

const SETTINGS = { grace: DEFAULT_GRACE, scope: 'all' } as const;
const ACTIVITIES_IN_A_RUN = 30;
const NEVER = new Promise<never>(() => {});

export interface Call {
  name: keyof ControlPlaneActivities;
  summary: string;
  args: unknown[];
}

/** Temporal in virtual time, for one workflow: the step policy, heartbeat timeouts, signals and timers. */
export class VirtualEngine implements Engine<ControlPlaneActivities> {
  decision?: Decision;
  /** When the present sleep ends by itself. Undefined while the workflow is not asleep. */
  asleepUntil?: number;
  activitiesInRun = 0;
  private dirty = false;
  private stopped = false;
  private rouse?: () => void;

  constructor(
    private readonly world: World,
    private readonly gremlin: Gremlin,
    private readonly onCall: (call: Call, outcome: Outcome<unknown>) => void,
  ) {}

  wake(): void {
    this.dirty = true;
    this.rouse?.();
  }

  /** The workflow takes no further step. An activity that has begun goes on. */
  stop(): void {
    this.stopped = true;
  }

  async run(name: keyof ControlPlaneActivities, summary: string, ...args: unknown[]): Promise<Outcome<never>> {
    const { clock } = this.world;
    const { retry, scheduleToCloseTimeout } = STEP_POLICY;
    const deadline = clock.now + scheduleToCloseTimeout;
    this.activitiesInRun++;
    for (
      let pause: number = retry.initialInterval;
      ;
      pause = Math.min(pause * retry.backoffCoefficient, retry.maximumInterval)
    ) {
      await clock.sleep(30);
      if (this.stopped) return NEVER;
      const outcome = await this.attempt({ name, summary, args }, deadline);
      if (outcome.ok || outcome.permanent || clock.now + pause >= deadline) {
        if (this.stopped) return NEVER;
        if (name === 'observe' && outcome.ok) this.decision = (outcome.value as Decision | null) ?? undefined;
        this.onCall({ name, summary, args }, outcome);
        return outcome as Outcome<never>;
      }
      await clock.sleep(pause);
    }
  }

  private attempt({ name, args }: Call, deadline: number): Promise<Outcome<unknown>> {
    const { world } = this;
    return new Promise((resolve) => {
      const timeOut = (): void => resolve({ ok: false, cause: 'the activity timed out', permanent: false });
      const cancel = world.clock.after(deadline - world.clock.now, timeOut);
      const ports = new Attempt(world, this.gremlin, () => world.clock.after(STEP_POLICY.heartbeatTimeout, timeOut));
      const activity = controlPlaneActivities(ports, SETTINGS, modelPki(world.clock))[name] as (
        ...args: unknown[]
      ) => Promise<unknown>;
      activity(...args)
        .then(
          (value) => resolve({ ok: true, value }),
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
    this.dirty = false;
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
