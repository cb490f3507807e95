import { hasOtherNodes, readAndPlan, type StepContext } from '../../activities/control-plane/context.js';
import { decisionOf, keyOf } from '../../activities/control-plane/decision.js';
import { changesMachines, writeStatus } from '../../activities/control-plane/status.js';
import type { Ports } from '../../activities/ports.js';
import { BackupPolicies } from '../../src/api/backup.js';
import type { ControlPlane } from '../../src/api/control-plane.js';
import { ExtensionConfigs } from '../../src/api/extension-config.js';
import { MachinePools } from '../../src/api/machine.js';
import { Annotation, isPacedWait } from '../../src/api/names.js';
import { annotationOf, hasAnnotation, refOf } from '../../src/api/objects.js';
import type { Resource } from '../../src/api/resource.js';
import { RolloutPolicies } from '../../src/api/rollout-policy.js';
import { type Decision, hasStepsDue } from '../../src/api/temporal/decision.js';
import { type Answers, type Cache, remembering, throughCaches } from '../../src/clients/kube/cached.js';
import { ignoring } from '../../src/clients/kube/kube.js';
import { unguarded } from '../../src/control-plane/model/cascade.js';
import type { Distro, Settings } from '../../src/control-plane/model/model.js';
import { SETTLED } from '../../src/control-plane/model/settled.js';
import { isPlannedOnCaches } from '../../src/control-plane/read/watched.js';
import { same } from '../../src/objects/compare.js';
import { conditionOf, isTrue } from '../../src/objects/conditions.js';
import type { Priority } from '../role.js';

const DELAY_MS: Record<Priority, number> = { immediate: 0, debounced: 1_000 };
/**
 * Between two reads of one workload cluster. It grows with the number that are due, so that all share about ten a second
 * after events. Most polls find nothing new, and share two. So do those of unreachable clusters, apart from the others.
 */
const READ_GAP_MS = {
  event: { each: 100, most: 10_000 },
  poll: { each: 500, most: 30_000 },
  unreachable: { each: 500, most: 30_000 },
};
/** How long the workflow is given for a step before it is asked to observe. */
const STEP_MS = 10_000;
/** How long one pass's reads may serve later ones. */
const REUSE_MS = 60_000;
/** Where no watch covers them, they are read once in that time, as are a workload cluster's add-ons. */
const RARELY_CHANGED: Resource[] = [MachinePools, ExtensionConfigs, RolloutPolicies, BackupPolicies];
/** An error's text may differ from read to read, and two writers must not take turns over it. */
const AFTER_A_MESSAGE_MS = 30_000;

export interface Surroundings {
  settings: Settings;
  /** Called once for each pass. */
  ports(): Ports;
  cacheOf(resource: Resource): Cache | undefined;
  /** Has the workflow observe. */
  wake(plane: ControlPlane, priority?: Priority): void;
  /** Wakes the workflow with what it is expected to find. */
  send(plane: ControlPlane, decision: Decision): void;
  onError(plane: ControlPlane, error: unknown): void;
  /** A clock that cannot be set back. */
  now(): number;
  /** Returns what cancels the timer. */
  after(ms: number, run: () => void): () => void;
  /** The reconcilers that are reading their workload cluster, or waiting for their turn to. */
  reading: Record<keyof typeof READ_GAP_MS, Set<object>>;
}

/**
 * Stands between one control plane's events and its workflow. While `isPlannedOnCaches` holds, it plans on the watcher's
 * caches, writes conditions and counters, and wakes the workflow only for what it may not do itself.
 */
export class StatusReconciler {
  private plane?: ControlPlane;
  /** The last pass that read the workload cluster, for as long as nothing has put its reads in doubt. */
  private reusable?: { context: StepContext; answers: Answers; at: number };
  private rare?: { answers: Answers; addOns: Answers; at: number };
  private doubts = 0;
  private dueAt = Infinity;
  private recheckAt = Infinity;
  private readAt = -Infinity;
  /** Until then a step is taken to be running, and will write status itself. */
  private busyUntil = 0;
  private sent?: { key: string; at: number };
  private planned?: Pick<StepContext['plan'], 'saga' | 'status'>;
  private guard = { uids: '', dueAt: Infinity };
  /** Since when every pass has had the workflow observe. */
  private askedAt = Infinity;
  private running = false;
  private cancel?: () => void;

  constructor(
    private readonly distro: Distro,
    private readonly around: Surroundings,
  ) {}

  private get active(): boolean {
    return this.plane !== undefined && isPlannedOnCaches(this.plane);
  }

  /** Call with every version of the control plane, before `onChange`. */
  onPlane(plane: ControlPlane): void {
    const [before, wasActive] = [this.plane, this.active];
    this.plane = plane;
    if (!this.active) {
      if (!wasActive) return;
      this.reset();
      // The activity that has ended it may have read before events that went no further than here.
      this.around.wake(plane, 'debounced');
      return;
    }
    const intent = annotationOf(plane, Annotation.intent);
    if (!wasActive || !same(plane.status, before?.status)) {
      // Whoever has written this has a step to take next.
      this.busyUntil = conditionOf(plane, SETTLED)?.reason === 'Working' ? this.around.now() + STEP_MS : 0;
      if (!same(plane.status, this.planned?.status)) {
        this.doubt();
        // With no step to follow, nothing would correct what an older read of an add-on wrote over this.
        if (this.busyUntil === 0) this.rare?.addOns.clear();
      }
    } else if (intent && intent !== annotationOf(before ?? plane, Annotation.intent))
      this.busyUntil = this.around.now() + STEP_MS;
    const isNews = !wasActive || !same(withoutMessages(plane), before && withoutMessages(before));
    this.request(isNews ? DELAY_MS.debounced : AFTER_A_MESSAGE_MS);
  }

  /** Something that the planner reads has changed. */
  onChange(where: 'management' | 'workload', priority: Priority = 'immediate'): void {
    if (!this.plane) return;
    if (where === 'workload') this.doubt();
    if (this.active) this.request(DELAY_MS[priority]);
    else this.around.wake(this.plane, priority);
  }

  /** Something that only Quorate writes may have changed. */
  onOwnChange(): void {
    if (this.active) this.request(DELAY_MS.debounced);
  }

  stop(): void {
    this.plane = undefined;
    this.reset();
  }

  private reset(): void {
    this.doubt();
    this.dueAt = this.recheckAt = this.askedAt = Infinity;
    this.busyUntil = 0;
    [this.sent, this.planned, this.rare] = [undefined, undefined, undefined];
    this.cancel?.();
    this.stopReading();
  }

  private stopReading(): void {
    for (const readers of Object.values(this.around.reading)) readers.delete(this);
  }

  private doubt(): void {
    this.doubts++;
    this.reusable = undefined;
  }

  private request(ms: number): void {
    this.dueAt = Math.min(this.dueAt, this.around.now() + ms);
    this.schedule();
  }

  private schedule(): void {
    if (this.running) return;
    const { reading, after } = this.around;
    const now = this.around.now();
    this.cancel?.();
    if (!this.active) return void this.reset();
    const expiresAt = this.reusable ? this.reusable.at + REUSE_MS : Infinity;
    if (Math.min(expiresAt, this.recheckAt) <= now) this.reusable = undefined;
    let at = Math.max(Math.min(this.dueAt, this.recheckAt), this.busyUntil);
    if (at <= now && !this.reusable) {
      const isUnreachable = this.plane && hasAnnotation(this.plane, Annotation.unreachableSince);
      const cause = this.dueAt <= now ? 'event' : isUnreachable ? 'unreachable' : 'poll';
      this.stopReading();
      reading[cause].add(this);
      at = this.readAt + Math.min(READ_GAP_MS[cause].most, reading[cause].size * READ_GAP_MS[cause].each);
      if (cause !== 'event') at = Math.min(at, this.dueAt);
    }
    // Even a pause of zero lets the events of one network read become one pass.
    if (at <= now) this.cancel = after(0, () => void this.run());
    else {
      const wakeAt = Math.min(at, this.reusable ? expiresAt : Infinity);
      if (wakeAt < Infinity) this.cancel = after(wakeAt - now, () => this.schedule());
    }
  }

  private async run(): Promise<void> {
    const { plane, around } = this;
    if (!plane) return;
    [this.running, this.dueAt] = [true, Infinity];
    try {
      await this.pass(plane);
    } catch (error) {
      around.onError(plane, error);
      this.doubt();
      this.recheckAt = Infinity;
      if (this.plane) this.askToObserve(plane);
    }
    this.running = false;
    this.stopReading();
    this.schedule();
  }

  private async pass(cached: ControlPlane): Promise<void> {
    const { around } = this;
    const reused = this.reusable?.context;
    const isFresh = !reused;
    const context = await this.read(cached);
    if (isFresh) this.recheckAt = Infinity;
    // The watch has yet to bring what has ended it.
    if (!this.active || !context || !isPlannedOnCaches(context.plane)) return;
    if (reused && hasOtherNodes(context, reused)) return this.readAgain();
    const { plane, plan, ports } = context;
    this.recheckAt = Math.min(this.recheckAt, around.now() + Math.max(0, (plan.recheckAt ?? Infinity) - ports.now()));

    const [key, earlier] = [keyOf(plan), this.planned];
    this.planned = { saga: plan.saga, status: plane.status ?? {} };
    const sentAt = this.sent?.key === key ? this.sent.at : undefined;
    if (sentAt === undefined) this.sent = undefined;
    else if (around.now() < sentAt + STEP_MS) return this.request(sentAt + STEP_MS - around.now());

    const hasSteps = hasStepsDue(plan);
    const observes =
      sentAt !== undefined || (earlier && earlier.saga !== plan.saga) || needsActivity(context, hasSteps);
    if (this.isGuardOverdue(context) || observes) {
      if (this.sent) this.sent.at = around.now();
      this.askToObserve(plane);
      return;
    }
    this.askedAt = Infinity;
    if (hasSteps) {
      this.sent = { key, at: around.now() };
      around.send(plane, decisionOf(context));
      this.request(STEP_MS);
    } else if (!isFresh && changesMachines(context)) {
      // Health checks and later steps go by these conditions.
      this.readAgain();
    } else await this.write(context);
  }

  private readAgain(): void {
    this.doubt();
    this.request(0);
  }

  /** Fresh reads may show the workflow a wait that has to be polled and that this plan lacks, so another pass follows. */
  private askToObserve(plane: ControlPlane): void {
    const now = this.around.now();
    this.around.wake(plane);
    this.askedAt = Math.min(this.askedAt, now);
    this.request(Math.min(REUSE_MS, STEP_MS + now - this.askedAt));
  }

  /** The activity that has made a Machine guards its host after it has written status, and retries what is worth it. */
  private isGuardOverdue({ plan }: StepContext): boolean {
    const uids = unguarded(plan.state)
      .map(({ metadata }) => metadata.uid)
      .join();
    const now = this.around.now();
    if (uids !== this.guard.uids) this.guard = { uids, dueAt: uids ? now + STEP_MS : Infinity };
    if (now < this.guard.dueAt) {
      this.request(this.guard.dueAt - now);
      return false;
    }
    this.guard.dueAt = Infinity;
    return true;
  }

  /** Unless it reuses the last one's, a pass reads the control plane, and all that no watch covers. */
  private async read(cached: ControlPlane): Promise<StepContext | undefined> {
    const { around, distro, reusable, doubts } = this;
    const ports = around.ports();
    const answers = reusable?.answers ?? new Map();
    if (!this.rare || around.now() > this.rare.at + REUSE_MS)
      this.rare = { answers: new Map(), addOns: new Map(), at: around.now() };
    const { answers: rare, addOns } = this.rare;
    const api = remembering(ports.management, rare, (kind) => RARELY_CHANGED.includes(kind));
    const cacheOf = (resource: Resource): Cache | undefined =>
      resource === distro.controlPlanes && !reusable ? undefined : around.cacheOf(resource);
    const management = throughCaches(remembering(api, answers), cacheOf);
    const at = around.now();
    if (!reusable) this.readAt = at;
    const options = { management, distro, workload: reusable?.context, addOns, peersOnDoubt: true };
    const context = await readAndPlan(ports, around.settings, refOf(cached), options);
    if (context?.snapshot.unread) this.rare = undefined;
    // Housekeeping or a person may be about to change one.
    if (context?.plan.housekeeping.length || context?.plan.next.action === 'blocked') addOns.clear();
    if (context && !reusable && doubts === this.doubts) this.reusable = { context, answers, at };
    return context;
  }

  private async write(context: StepContext): Promise<void> {
    const { plane, plan } = context;
    this.planned = { saga: plan.saga, status: plan.status };
    // A conflict shows that the cache is behind, so the conditions are not carried over to the newer Machine.
    const written = await writeStatus(context, 0).then(() => true, ignoring('Conflict'));
    if (!written) {
      this.doubt();
      this.request(DELAY_MS.debounced);
    } else if (this.active && !same(plane.status, plan.status)) this.around.send(plane, decisionOf(context));
  }
}

/** What caches must not decide: an annotation, the facts below, a block, and that all is well. */
function needsActivity({ plane, plan }: StepContext, hasSteps: boolean): boolean {
  const { state, status, annotations } = plan;
  if (Object.keys(annotations).length > 0 || state.unread.length > 0) return true;
  // The step's activity writes status.
  if (hasSteps) return false;
  // A wait for people or a policy is in the history only if the workflow has observed it.
  const [stall, earlier] = [{ status }, plane].map((object) => {
    const waiting = conditionOf(object, 'Waiting')?.reason;
    return [conditionOf(object, 'Blocked')?.reason, isPacedWait(waiting) && waiting].join();
  });
  return stall !== earlier || !same(facts(status), facts(plane.status)) || !isPlannedOnCaches({ ...plane, status });
}

/** Others act on these: the Machines' number and versions, how far a rollout is, and the addresses that new hosts join through. */
function facts(status: ControlPlane['status']): object {
  const { conditions: _, deprecated: __, ...fields } = status ?? {};
  const kept = Object.entries(fields).filter(([name]) => !/^(ready|available|unavailable)Replicas$/.test(name));
  return { ...Object.fromEntries(kept), rollingOut: isTrue({ status }, 'RollingOut') };
}

function withoutMessages({ metadata, status }: ControlPlane): object {
  const conditions = status?.conditions?.map(({ type, status, reason }) => [type, status, reason]);
  return { annotations: metadata.annotations, status: { ...status, conditions, deprecated: undefined } };
}
