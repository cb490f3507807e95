import type { KubeObject } from '../../../src/api/meta.js';
import { refOf } from '../../../src/api/objects.js';
import type { Decision } from '../../../src/api/temporal/decision.js';
import { Relevant } from '../../../src/control-plane/read/watched.js';
import { same } from '../../../src/objects/compare.js';
import { conditionOf } from '../../../src/objects/conditions.js';
import { type Carried, runOperation } from '../../../workflows/control-plane/run.js';
import type { Outcome } from '../../../workflows/engine/engine.js';
import { MINUTE, SECOND } from '../clock.js';
import type { World } from '../world/world.js';
import type { Gremlin } from './caller.js';
import { type PlaneCall, PlaneEngine } from './plane-engine.js';

const PROBE_MS = 10 * SECOND;
const SIGNAL_MS = 250;
const RELEVANT = {
  KubeadmControlPlane: Relevant.controlPlane,
  RKE2ControlPlane: Relevant.controlPlane,
  Cluster: Relevant.cluster,
  Machine: Relevant.machine,
  Secret: (secret: KubeObject) => secret.metadata.resourceVersion,
  Node: Relevant.node,
  Pod: Relevant.pod,
} as unknown as Record<string, (object: KubeObject) => unknown>;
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

/** The production workflow and activities, woken by a model of the watcher that uses the production filters. */
export class Quorate {
  engine?: PlaneEngine;
  gremlin: Gremlin = () => undefined;
  /** Until then the watches are broken. Whatever changed is heard of when they list again. */
  deafUntil = 0;
  /** Every step that has been asked for, which an old Temporal database may ask for again. */
  readonly calls: PlaneCall[] = [];
  activities = 0;
  private servedUid?: string;
  private signalling = false;
  private probing = false;
  private probed = '';
  private shown = '';

  constructor(private readonly world: World) {
    const hear = (object: KubeObject, before?: KubeObject, after?: KubeObject): void => {
      const relevant = RELEVANT[object.kind] ?? Relevant.declared;
      if (!before || !after || !same(relevant(before), relevant(after))) this.signal();
    };
    world.management.onChange(hear);
    world.workload.onChange((object, before, after) => {
      if (world.linked && (object.kind === 'Node' || object.kind === 'Pod')) hear(object, before, after);
    });
    world.onWorkloadChange = () => this.probeSoon();
    this.signal();
  }

  signal(): void {
    const { clock, random } = this.world;
    if (this.signalling) return;
    this.signalling = true;
    clock.after(Math.max(this.deafUntil - clock.now, random?.between(10, SECOND) ?? SIGNAL_MS), () => {
      this.signalling = false;
      if (!this.engine || this.servedUid !== this.world.plane?.metadata.uid) this.start();
      else this.engine.wake();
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
    this.deafUntil = this.world.clock.now + downMs;
    this.world.clock.after(downMs, () => {
      this.engine?.stop();
      this.start(first);
    });
  }

  private probeSoon(): void {
    const { world } = this;
    if (this.probing) return;
    this.probing = true;
    world.clock.after(PROBE_MS - (world.clock.now % PROBE_MS), () => {
      this.probing = false;
      const { members, isConnected } = world.etcd;
      const states = members.map((member) => `${member.id}${member.isLearner}${isConnected(member)}${member.alarms}`);
      const answer =
        world.linked && world.apiIsUp
          ? `${states}${world.etcd.hasAlarm}${[...world.deafKubelets]}${world.tunnelsForbidden}`
          : 'no answer';
      const troubled =
        !world.linked ||
        !world.apiIsUp ||
        world.deafKubelets.size > 0 ||
        world.etcd.hasAlarm ||
        members.some((member) => !isConnected(member));
      const reminder = troubled ? Math.floor(world.clock.now / MINUTE) : '';
      if (answer + reminder !== this.probed) this.signal();
      this.probed = answer + reminder;
      if (troubled && world.plane) this.probeSoon();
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
    else if (name === 'observe') this.showDecision(outcome.value as Decision | null);
    else if (outcome.value === 'done' && !ROUTINE.includes(name)) world.note(saga, summary);
  }

  /** Shows a wait once for each reason that the object's conditions give. */
  private showDecision(decision: Decision | null): void {
    const { plane } = this.world;
    const held = ['Blocked', 'Waiting']
      .map((type) => conditionOf(plane, type))
      .find((found) => found?.status === 'True');
    if (!decision) return;
    if (held) this.show(decision.saga ?? 'upkeep', `${held.type.toLowerCase()}: ${held.message}`, held.reason);
    else if (decision.next.action === 'none' && decision.housekeeping.length === 0) this.show('idle', 'settled');
  }

  private show(who: string, line: string, key = line): void {
    if (this.shown !== key) this.world.note(who, line);
    this.shown = key;
  }
}
