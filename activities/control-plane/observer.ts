import { Clusters } from '../../src/api/cluster.js';
import { Secrets } from '../../src/api/core.js';
import { ExtensionConfigs } from '../../src/api/extension-config.js';
import { MachineHealthChecks } from '../../src/api/health-check.js';
import { MachinePools } from '../../src/api/machine.js';
import type { Resource } from '../../src/api/resource.js';
import type { Decision, StepFailure, StepReport, StepResult } from '../../src/api/temporal/decision.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import { type Answers, remembering } from '../../src/clients/kube/cached.js';
import type { Reader } from '../../src/clients/kube/kube.js';
import type { Distro, Settings } from '../../src/control-plane/model/model.js';
import { failureType } from '../failure.js';
import type { Ports } from '../ports.js';
import { readAndPlan, type StepContext } from './context.js';
import { decisionOf } from './decision.js';
import { abandonGuard, reconcileGuard } from './deletion-guard.js';
import { reportRefusal } from './refused.js';
import { changesMachines, writeStatus } from './status.js';

/** The steps that every Machine takes, and what each leaves as it was read, beside the kinds below. */
const ROUTINE: Partial<Record<StepFailure['step'], { leavesWorkload: boolean }>> = {
  createMachine: { leavesWorkload: true },
  deleteMachine: { leavesWorkload: true },
  recordCertificateExpiry: { leavesWorkload: true },
  moveLeader: { leavesWorkload: false },
  removeMember: { leavesWorkload: false },
  releaseMachine: { leavesWorkload: false },
};
const UNTOUCHED: Resource[] = [Clusters, Secrets, MachineHealthChecks, MachinePools, ExtensionConfigs];
const REUSE_MS = 5_000;

/** The reads and the status of control planes, for one worker's activities. */
export class Observer {
  /** By UID, so that only one kind of control plane is asked for. */
  private readonly distros = new Map<string, Distro>();

  constructor(
    private readonly ports: Ports,
    private readonly settings: Settings,
  ) {}

  /** Fresh reads, and their plan. */
  async read(ref: EntityRef, options: Parameters<typeof readAndPlan>[3] = {}): Promise<StepContext | undefined> {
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
    const answers: Answers = new Map();
    const management = remembering(this.ports.management, answers, (kind) => !!routine && UNTOUCHED.includes(kind));
    const peersOnDoubt = routine && name !== 'createMachine' && name !== 'moveLeader';
    let before = await this.read(ref, { management, peersOnDoubt });
    if (peersOnDoubt && before && restsOnPeers(before)) before = await this.read(ref, { management });
    if (!before) return 'superseded';
    const result = await take(before);
    if (!thenObserve) return result;
    try {
      const after =
        result === 'done' ? await this.readAgain(ref, management, routine?.leavesWorkload && before) : before;
      if (!after) return result;
      return { result, decision: result === 'done' && mayReportLater(after) ? decisionOf(after) : await report(after) };
    } catch {
      // The step stands. The workflow observes by itself, and so learns the cause.
      return result;
    }
  }

  /** Keeps what `earlier` has of the workload cluster, unless a Machine has got a Node since, which would seem gone. */
  private async readAgain(
    ref: EntityRef,
    management: Reader,
    earlier?: StepContext | false,
  ): Promise<StepContext | undefined> {
    if (earlier && this.ports.now() < earlier.plan.state.now + REUSE_MS) {
      const again = await this.read(ref, { management, workload: earlier, now: () => earlier.plan.state.now });
      if (!again || nodesIn(again) === nodesIn(earlier)) return again;
    }
    return this.read(ref, { management, peersOnDoubt: true });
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

function nodesIn({ plan }: StepContext): string {
  return plan.state.replicas.flatMap(({ machine }) => machine.status?.nodeRef?.name ?? []).join();
}

async function report(context: StepContext): Promise<Decision> {
  await writeStatus(context);
  return decisionOf(context, await reconcileGuard(context));
}
