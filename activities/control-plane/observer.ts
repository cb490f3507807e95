import { Clusters } from '../../src/api/cluster.js';
import { Secrets } from '../../src/api/core.js';
import { ExtensionConfigs } from '../../src/api/extension-config.js';
import { MachineHealthChecks } from '../../src/api/health-check.js';
import { MachinePools, Machines } from '../../src/api/machine.js';
import type { Resource } from '../../src/api/resource.js';
import { RolloutPolicies } from '../../src/api/rollout-policy.js';
import type { Decision, StepFailure, StepReport, StepResult } from '../../src/api/temporal/decision.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import { remembering } from '../../src/clients/kube/cached.js';
import { DISTROS } from '../../src/control-plane/distros/distros.js';
import type { Distro, Settings } from '../../src/control-plane/model/model.js';
import { failureType } from '../failure.js';
import type { Ports } from '../ports.js';
import { hasOtherNodes, type ReadOptions, readAndPlan, type StepContext } from './context.js';
import { decisionOf } from './decision.js';
import { abandonGuard, reconcileGuard } from './deletion-guard.js';
import { reportRefusal } from './refused.js';
import { changesMachines, undoesLaterReport, writeStatus } from './status.js';

/**
 * The steps that every Machine takes. None changes an add-on, or a kind other than the control plane and Machines,
 * unless it `changesParts`: their bootstrap configs and hosts.
 */
const ROUTINE: Partial<Record<StepFailure['step'], { leavesWorkload?: true; changesParts?: true }>> = {
  createMachine: { leavesWorkload: true, changesParts: true },
  deleteMachine: { leavesWorkload: true },
  recordCertificateExpiry: { leavesWorkload: true, changesParts: true },
  moveLeader: {},
  removeMember: {},
  releaseMachine: {},
};
/** A policy is among them because it has to be read after the control plane's record of its turn. */
const READ_AGAIN: Resource[] = [Machines, RolloutPolicies, ...DISTROS.map(({ controlPlanes }) => controlPlanes)];
const NO_PARTS: Resource[] = [Clusters, Secrets, MachineHealthChecks, MachinePools, ExtensionConfigs];
const REUSE_MS = 5_000;

type Known = Pick<ReadOptions, 'management' | 'addOns'>;

/** The reads and the status of control planes, for one worker's activities. */
export class Observer {
  /** By UID, so that only one kind of control plane is asked for. */
  private readonly distros = new Map<string, Distro>();

  constructor(
    private readonly ports: Ports,
    private readonly settings: Settings,
  ) {}

  /** Fresh reads, and their plan. */
  async read(ref: EntityRef, options: ReadOptions = {}): Promise<StepContext | undefined> {
    const context = await readAndPlan(this.ports, this.settings, ref, {
      distro: this.distros.get(ref.uid),
      ...options,
    });
    if (context) this.distros.set(ref.uid, context.plan.state.distro);
    else this.distros.delete(ref.uid);
    return context;
  }

  async observe(ref: EntityRef, stepFailures: StepFailure[]): Promise<Decision | null> {
    const { ports, settings } = this;
    try {
      const context = await this.read(ref, { stepFailures });
      if (context) return await report(context);
      await abandonGuard(ports, settings, ref);
      return null;
    } catch (error) {
      // The first error is the one to show, also when it cannot be written down.
      if (failureType(error) === 'Permanent') await reportRefusal(ports, settings, ref, error).catch(() => {});
      throw error;
    }
  }

  /** Offers fresh reads to a step. The observation after it reads again only what the step may have changed. */
  async step(
    name: StepFailure['step'],
    ref: EntityRef,
    thenObserve: boolean | undefined,
    take: (context: StepContext) => Promise<StepResult>,
  ): Promise<StepResult | StepReport> {
    const routine = ROUTINE[name];
    const stands = (kind: Resource): boolean =>
      routine?.changesParts ? NO_PARTS.includes(kind) || kind.kind.endsWith('Template') : !READ_AGAIN.includes(kind);
    let known: Known = routine
      ? { management: remembering(this.ports.management, new Map(), stands), addOns: new Map() }
      : {};
    const peersOnDoubt = routine && name !== 'createMachine' && name !== 'moveLeader';
    let before = await this.read(ref, { ...known, peersOnDoubt });
    if (peersOnDoubt && before && restsOnPeers(before)) [before, known] = [await this.read(ref), {}];
    if (!before) return 'superseded';
    const result = await take(before);
    if (!thenObserve) return result;
    try {
      const after = result === 'done' ? await this.readAgain(ref, known, before, routine?.leavesWorkload) : before;
      if (!after) return result;
      return { result, decision: result === 'done' && mayReportLater(after) ? decisionOf(after) : await report(after) };
    } catch {
      // The step stands. The workflow observes by itself, and so learns the cause.
      return result;
    }
  }

  /** An attempt that stood still keeps nothing: another may have gone on meanwhile, and would not correct its status. */
  private async readAgain(
    ref: EntityRef,
    known: Known,
    earlier: StepContext,
    keepsWorkload?: boolean,
  ): Promise<StepContext | undefined> {
    if (this.ports.now() >= earlier.plan.state.now + REUSE_MS) return this.read(ref, { peersOnDoubt: true });
    if (keepsWorkload) {
      const again = await this.read(ref, { ...known, workload: earlier, now: () => earlier.plan.state.now });
      if (!again || !(hasOtherNodes(again, earlier) || undoesLaterReport(again, earlier))) return again;
    }
    return this.read(ref, { ...known, peersOnDoubt: true });
  }
}

/** The next step follows at once and needs nothing written first, so its status would stand for only a moment. */
function mayReportLater(context: StepContext): boolean {
  const { next, annotations } = context.plan;
  const follows = next.action === 'removeMember' || next.action === 'releaseMachine';
  return follows && !next.needsStatusFirst && Object.keys(annotations).length === 0 && !changesMachines(context);
}

/** etcd adds no member, and none is defragmented, while two healthy ones have lost each other. */
function restsOnPeers({ plan }: StepContext): boolean {
  return plan.next.action === 'createMachine' || plan.saga === 'defragmentation';
}

async function report(context: StepContext): Promise<Decision> {
  await writeStatus(context);
  return decisionOf(context, await reconcileGuard(context));
}
