import { type Machine, Machines } from '../../src/api/machine.js';
import { ignoring } from '../../src/clients/kube/kube.js';
import type { MachineReport } from '../../src/control-plane/model/model.js';
import { legacyMachineConditions } from '../../src/control-plane/status/v1beta1.js';
import { same } from '../../src/objects/compare.js';
import { conditionOf, withConditions } from '../../src/objects/conditions.js';
import { notifyCluster } from './cluster.js';
import { assertFresh, type StepContext } from './context.js';

const MAX_CONFLICTS = 3;

/** Writes what differs, and nothing else. The Machines come first, so that no count is ahead of them. */
export async function writeStatus(context: StepContext): Promise<void> {
  const { management } = context.ports;
  const { machines, annotations, status, notice, state } = context.plan;
  const { controlPlanes, fieldManager } = state.distro;
  await Promise.all(machines.map((report) => writeConditions(context, report)));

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

/** Three controllers share a Machine's conditions, so a conflict is ordinary and not worth another observation. */
async function writeConditions(
  context: StepContext,
  { replica, desiredConditions, dropped }: MachineReport,
): Promise<void> {
  const { ports, plan } = context;
  const { now, distro } = plan.state;
  const types = [...desiredConditions.map(({ type }) => type), ...dropped];
  const write = async (machine: Machine): Promise<unknown> => {
    const conditions = withConditions(machine, desiredConditions, now).filter(({ type }) => !dropped.includes(type));
    const old = machine.status?.deprecated?.v1beta1?.conditions;
    // UpToDate has no old form.
    const restated =
      old &&
      legacyMachineConditions(
        old,
        conditions,
        types.filter((type) => type !== 'UpToDate'),
        now,
      );
    if (same(machine.status?.conditions, conditions) && same(old, restated)) return machine;
    const status = { conditions, deprecated: restated && { v1beta1: { conditions: restated } } };
    assertFresh(context);
    const options = { subresource: 'status', fieldManager: distro.fieldManager } as const;
    return ports.management.patch(Machines, machine.metadata, { status }, options).catch(ignoring('NotFound'));
  };
  const ours = (machine: Machine): unknown[] => types.map((type) => conditionOf(machine, type));
  let { machine } = replica;
  for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
    if (await write(machine).catch(ignoring('Conflict'))) return;
    const latest = await ports.management.get(Machines, machine.metadata);
    if (!latest || latest.metadata.uid !== machine.metadata.uid) return;
    if (!same(ours(latest), ours(machine))) throw new Error(`${replica.name} has been observed again meanwhile`);
    machine = latest;
  }
  await write(machine);
}
