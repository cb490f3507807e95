import { refOf } from '../../../src/api/objects.js';
import { type Decision, resultOf, type StepReport } from '../../../src/api/temporal/decision.js';
import { conditionOf } from '../../../src/objects/conditions.js';
import { type Carried, runOperation } from '../../../workflows/control-plane/run.js';
import type { Outcome } from '../../../workflows/engine/engine.js';
import { SECOND } from '../clock.js';
import type { World } from '../world/world.js';
import type { Gremlin } from './caller.js';
import { type PlaneCall, PlaneEngine } from './plane-engine.js';
import { Restores } from './restores.js';
import { Watcher } from './watcher.js';

const SIGNAL_MS = 50;
/** Steps that would only clutter a transcript. */
const ROUTINE = [
  'addFinalizer',
  'syncMetadata',
  'recordCertificateExpiry',
  'grantKubeadmRoles',
  'annotateMachines',
  'annotateNodes',
  'runTask',
];

/** The production workflow and activities, woken by a model of the watcher. */
export class Quorate {
  engine?: PlaneEngine;
  gremlin: Gremlin = () => undefined;
  readonly watcher: Watcher;
  readonly restores: Restores;
  /** Every step that has been asked for, which an old Temporal database may ask for again. */
  readonly calls: PlaneCall[] = [];
  activities = 0;
  private servedUid?: string;
  private signalling = false;
  /** Until then Temporal takes no signal. */
  private downUntil = 0;
  private shown = '';

  constructor(private readonly world: World) {
    this.restores = new Restores(world, (...call) => this.gremlin(...call));
    this.watcher = new Watcher(
      world,
      (...call) => this.gremlin(...call),
      (expected) => this.signal(expected),
    );
  }

  /** Bare wake-ups are folded into one. Those that carry a decision may overtake each other. */
  signal(expected?: Decision): void {
    const { clock, random } = this.world;
    if (expected) this.world.invariants.onPayload('', { ok: true, value: expected });
    const carried = clock.now < this.downUntil ? undefined : expected;
    if (!carried && this.signalling) return;
    this.signalling ||= !carried;
    clock.after(Math.max(this.downUntil - clock.now, random?.between(10, SECOND) ?? SIGNAL_MS), () => {
      if (!carried) this.signalling = false;
      if (!this.engine || this.servedUid !== this.world.plane?.metadata.uid) this.start();
      else this.engine.wake(carried);
    });
  }

  /** Starts the workflow anew, beginning with `first` if an old history is in the middle of that call. */
  start(first?: PlaneCall): void {
    const { world } = this;
    this.engine?.wake();
    this.engine = undefined;
    if (!world.plane) return;
    const ref = refOf(world.plane);
    const engine = new PlaneEngine(
      world,
      (...call) => this.gremlin(...call),
      (call, outcome) => this.record(engine, call, outcome),
      (decision) => this.showDecision(decision),
    );
    this.engine = engine;
    this.servedUid = ref.uid;
    const run = async (): Promise<void> => {
      if (first) await engine.run(first.name, first.summary, ...first.args);
      let carried: Carried | undefined;
      do {
        engine.activitiesInRun = 0;
        carried = await runOperation(engine, ref, carried && JSON.parse(JSON.stringify(carried)));
      } while (carried);
      if (this.engine === engine) this.engine = undefined;
    };
    run().catch((error) => world.invariants.fail('crash', String(error.stack)));
  }

  /** Temporal loses the workflow, and the watcher finds that out at its next sweep. */
  erase(downMs: number, first?: PlaneCall): void {
    this.engine?.stop();
    this.restores.erase(downMs);
    this.downUntil = this.world.clock.now + downMs;
    this.world.clock.after(downMs, () => {
      this.engine?.stop();
      this.start(first);
    });
  }

  private record(engine: PlaneEngine, call: PlaneCall, outcome: Outcome<unknown>): void {
    const { world } = this;
    const { name } = call;
    // The saga's own words go before the planner's.
    const summary = call.summary.split(' | ').at(-1);
    const saga = engine.decision?.saga ?? 'upkeep';
    this.activities++;
    world.invariants.onPayload(call.summary, outcome);
    if (name !== 'observe') this.calls.push(call);
    if (!outcome.ok) this.show(saga, `failed: ${summary} (${outcome.cause})`);
    else if (name !== 'observe' && resultOf(outcome.value as StepReport) === 'done' && !ROUTINE.includes(name))
      world.note(saga, summary);
  }

  /** Shows a wait once for each reason that the object's conditions give. */
  private showDecision(decision: Decision): void {
    const { plane } = this.world;
    const held = ['Blocked', 'Waiting']
      .map((type) => conditionOf(plane, type))
      .find((found) => found?.status === 'True');
    if (held) this.show(decision.saga ?? 'upkeep', `${held.type.toLowerCase()}: ${held.message}`, held.reason);
    else if (decision.next.action === 'none' && decision.housekeeping.length === 0) this.show('idle', 'settled');
  }

  private show(who: string, line: string, key = line): void {
    if (this.shown !== key) this.world.note(who, line);
    this.shown = key;
  }
}
