import { type Machine, Machines } from '../../src/api/machine.js';
import { ignoring, type MergePatch } from '../../src/clients/kube/kube.js';
import { healthTypes } from '../../src/control-plane/model/health.js';
import type { MachineReport } from '../../src/control-plane/model/model.js';
import { legacyMachineConditions } from '../../src/control-plane/status/v1beta1.js';
import { same } from '../../src/objects/compare.js';
import { conditionOf, withConditions } from '../../src/objects/conditions.js';
import { notifyCluster } from './cluster.js';
import { assertFresh, type StepContext } from './context.js';

const MAX_CONFLICTS = 3;

/** Writes what differs, and nothing else. The Machines come first, so that no count is ahead of them. */
export async function writeStatus(context: StepContext, conflicts = MAX_CONFLICTS): Promise<void> {
  const { management } = context.ports;
  const { machines, annotations, status, notice, state } = context.plan;
  const { controlPlanes, fieldManager } = state.distro;
  await Promise.all(machines.map((report) => writeConditions(context, report, conflicts)));

  let { plane } = context;
  if (Object.keys(annotations).length > 0) {
    assertFresh(context);
    plane = await management.patch(controlPlanes, plane.metadata, { metadata: { annotations } }, { fieldManager });
  }
  if (!same(plane.status, status)) {
    assertFresh(context);
    const fields = Object.entries(status).map(([field, value]) => [field, value ?? null]);
    const patch = { status: Object.fromEntries(fields) };
    await management.patch(controlPlanes, plane.metadata, patch, { subresource: 'status', fieldManager });
  }
  if (notice) await notifyCluster(context, notice);
}

export function changesMachines({ plan }: StepContext): boolean {
  return plan.machines.some((report) => conditionsPatch(report.replica.machine, report, plan.state.now));
}

/** A Machine's health has been written since `earlier`, perhaps from a later read of the workload cluster than this plan has. */
export function undoesLaterReport({ plan }: StepContext, earlier: StepContext): boolean {
  const healthOf = (machine: Machine | undefined): unknown[] =>
    healthTypes(plan.state).map((type) => conditionOf(machine, type));
  return plan.machines.some((report) => {
    const { name, machine } = report.replica;
    const before = earlier.plan.state.replicas.find((replica) => replica.name === name)?.machine;
    return !same(healthOf(machine), healthOf(before)) && conditionsPatch(machine, report, plan.state.now);
  });
}

function typesIn({ desiredConditions, dropped }: MachineReport): string[] {
  return [...desiredConditions.map(({ type }) => type), ...dropped];
}

function conditionsPatch(machine: Machine, report: MachineReport, now: number): MergePatch | undefined {
  const { desiredConditions, dropped } = report;
  const conditions = withConditions(machine, desiredConditions, now).filter(({ type }) => !dropped.includes(type));
  const old = machine.status?.deprecated?.v1beta1?.conditions;
  // UpToDate has no old form.
  const types = typesIn(report).filter((type) => type !== 'UpToDate');
  const restated = old && legacyMachineConditions(old, conditions, types, now);
  if (same(machine.status?.conditions, conditions) && same(old, restated)) return undefined;
  return { status: { conditions, deprecated: restated && { v1beta1: { conditions: restated } } } };
}

/** Three controllers share a Machine's conditions, so a conflict is ordinary and not worth another observation. */
async function writeConditions(context: StepContext, report: MachineReport, conflicts: number): Promise<void> {
  const { ports, plan } = context;
  const { now, distro } = plan.state;
  const write = async (machine: Machine): Promise<true> => {
    const patch = conditionsPatch(machine, report, now);
    if (!patch) return true;
    assertFresh(context);
    const options = { subresource: 'status', fieldManager: distro.fieldManager } as const;
    await ports.management.patch(Machines, machine.metadata, patch, options).catch(ignoring('NotFound'));
    return true;
  };
  const ours = (machine: Machine): unknown[] => typesIn(report).map((type) => conditionOf(machine, type));
  let { machine } = report.replica;
  for (let left = conflicts; left > 0; left--) {
    if (await write(machine).catch(ignoring('Conflict'))) return;
    const latest = await ports.management.get(Machines, machine.metadata);
    if (!latest || latest.metadata.uid !== machine.metadata.uid) return;
    if (!same(ours(latest), ours(machine))) throw new Error(`${report.replica.name} has been observed again meanwhile`);
    machine = latest;
  }
  await write(machine);
}
