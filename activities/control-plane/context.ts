import type { Machine } from '../../src/api/machine.js';
import type { KubeObject } from '../../src/api/meta.js';
import { READS_LIFE_MS, type StepFailure } from '../../src/api/temporal/decision.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import type { Reader } from '../../src/clients/kube/kube.js';
import type { Workload } from '../../src/clients/workload/workload.js';
import { specFor } from '../../src/control-plane/model/allowed-spec.js';
import type { ResolvedSpec, Settings } from '../../src/control-plane/model/model.js';
import { isInScope } from '../../src/control-plane/model/pause.js';
import { observe } from '../../src/control-plane/observe/observation.js';
import { type Plan, plan } from '../../src/control-plane/plan.js';
import { type Reads, readControlPlane, type Shortcuts } from '../../src/control-plane/read/read.js';
import type { Ports } from '../ports.js';

/** Reads and the plan that follows from them. Every activity begins with fresh ones. */
export interface StepContext extends Reads {
  ports: Ports;
  plan: Plan;
}

export interface ReadOptions extends Shortcuts, Partial<Pick<Ports, 'now'>> {
  stepFailures?: StepFailure[];
  management?: Reader;
}

/** Undefined when the control plane is gone, or is not ours to act on. */
export async function readAndPlan(
  ports: Ports,
  settings: Settings,
  ref: EntityRef,
  { stepFailures, management = ports.management, now = ports.now, ...known }: ReadOptions = {},
): Promise<StepContext | undefined> {
  const found = await readControlPlane(
    { management, now, workloads: ports.workloads, sleep: ports.sleep },
    ref,
    (plane) => plane.metadata.uid === ref.uid && isInScope(plane, settings.scope),
    known,
  );
  if (!found) return undefined;
  const { plane, snapshot, workload } = found;
  return { plane, snapshot, workload, ports, plan: plan(observe(snapshot, settings), stepFailures) };
}

/** A Machine has got a Node, or has gone, since `earlier`. Its read of the workload cluster would not fit the Machines. */
export function hasOtherNodes(context: StepContext, earlier: StepContext): boolean {
  const nodesIn = ({ plan }: StepContext): string =>
    plan.state.replicas.flatMap(({ machine }) => machine.status?.nodeRef?.name ?? []).join();
  return nodesIn(context) !== nodesIn(earlier);
}

/** Call right before a write whose preconditions do not cover all that it rests on. An activity may have stood still since its reads. */
export function assertFresh({ ports, plan }: StepContext): void {
  if (ports.now() > plan.state.now + READS_LIFE_MS)
    throw new Error('the reads that this step was planned on have grown too old');
}

/** The object as it was read. The planner has it only with its secrets replaced. */
export function unredacted<T extends KubeObject>(
  { snapshot }: Pick<StepContext, 'snapshot'>,
  seen: KubeObject | undefined,
): T | undefined {
  return snapshot.management.find(({ metadata }) => seen && metadata.uid === seen.metadata.uid) as T | undefined;
}

/** What the planned Machine is made from, with the values that the planner sees only as digests. */
export function unredactedSpec(context: StepContext): ResolvedSpec {
  const { state, next } = context.plan;
  const { sibling } = specFor(state, next);
  const [machine, config] = [unredacted<Machine>(context, sibling?.machine), unredacted(context, sibling?.config)];
  const { distro } = state;
  if (!machine || !config) return distro.resolveSpec(context.plane);
  const version = sibling?.update?.record?.version ?? machine.spec.version;
  return distro.resolveSpec(
    distro.asMadeFor(context.plane, { ...machine, spec: { ...machine.spec, version } }, config),
  );
}

export function workloadOf({ workload }: StepContext): Workload {
  if (!workload) throw new Error('the workload cluster cannot be reached');
  return workload;
}
