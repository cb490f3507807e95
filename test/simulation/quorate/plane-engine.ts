import {
  type ControlPlaneActivities,
  controlPlaneActivities,
} from '../../../activities/control-plane/control-plane.js';
import { refOf } from '../../../src/api/objects.js';
import type { Decision } from '../../../src/api/temporal/decision.js';
import { DEFAULT_GRACE } from '../../../src/objects/last-known.js';
import type { Outcome, TaskRun } from '../../../workflows/engine/engine.js';
import { modelPki } from '../world/pki.js';
import type { World } from '../world/world.js';
import { Attempt } from './attempt.js';
import type { Gremlin } from './caller.js';
import { type Call, VirtualEngine } from './engine.js';

export const SETTINGS = { grace: DEFAULT_GRACE, scope: 'all' } as const;

export type PlaneCall = Call<ControlPlaneActivities>;

/** The engine of a control plane's workflow. */
export class PlaneEngine extends VirtualEngine<ControlPlaneActivities> {
  decision?: Decision;
  private readonly tasks = new Map<string, PlaneEngine>();

  constructor(
    protected override readonly world: World,
    private readonly gremlin: Gremlin,
    private readonly onCall: (call: PlaneCall, outcome: Outcome<unknown>) => void,
    private readonly onDecision?: (decision: Decision) => void,
  ) {
    super(world);
  }

  async present(decision: Decision): Promise<void> {
    this.decision = decision;
    this.onDecision?.(decision);
  }

  /** A child workflow has its own timeouts, and outlives this one. */
  async startTask({ id, summary, policy }: TaskRun): Promise<void> {
    if (this.tasks.has(id) || !this.world.plane) return;
    const child = new PlaneEngine(this.world, this.gremlin, this.onCall);
    const { startToCloseTimeout, heartbeatTimeout, retry } = policy;
    child.policy = { scheduleToCloseTimeout: startToCloseTimeout, heartbeatTimeout, attempts: retry.maximumAttempts };
    this.tasks.set(id, child);
    void child.run('runTask', summary, refOf(this.world.plane), id);
  }

  async cancelTask(id: string): Promise<void> {
    this.tasks.get(id)?.stop();
  }

  protected perform({ name, args }: PlaneCall, onSilence: () => void): Promise<unknown> {
    const ports = new Attempt(this.world, this.gremlin, onSilence);
    const activity = controlPlaneActivities(ports, SETTINGS, modelPki(this.world))[name];
    return (activity as (...args: unknown[]) => Promise<unknown>)(...args);
  }

  protected onOutcome(call: PlaneCall, outcome: Outcome<unknown>): void {
    if (call.name === 'observe' && outcome.ok && !outcome.value) this.decision = undefined;
    this.onCall(call, outcome);
  }
}
