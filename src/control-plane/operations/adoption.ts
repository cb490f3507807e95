import type { Machine } from '../../api/machine.js';
import { controllerOf } from '../../api/objects.js';
import { listed } from '../../api/text.js';
import { blocked, type Next } from '../../objects/step.js';
import { minorOf } from '../../objects/versions.js';
import type { ControlPlaneState } from '../model/model.js';
import type { Operation } from '../model/operation.js';

export const adoption: Operation = {
  name: 'adoption',
  exclusive: true,
  due: ({ unowned }) => unowned.length > 0,
  cause: ({ unowned }) => `${unowned.length} Machines had no owner`,
  next: adopt,
};

/** All or none: a control plane that owns only some of its Machines would miscount. */
function adopt(s: ControlPlaneState): Next | undefined {
  if (s.unowned.length === 0) return undefined;
  for (const machine of s.unowned) {
    const obstacle = obstacleTo(s, machine);
    if (obstacle) return blocked('AdoptionFailed', `Machine ${machine.metadata.name} cannot be adopted: ${obstacle}.`);
  }
  const names = listed(s.unowned.map(({ metadata }) => metadata.name));
  return { action: 'adoptMachines', reason: `Adopt ${names}: no control plane owns them.` };
}

function obstacleTo({ plane, distro, desired }: ControlPlaneState, machine: Machine): string | undefined {
  const controller = controllerOf(machine);
  // A restore gives the control plane a new UID, and may leave the old one in its Machines.
  if (controller && (controller.kind !== plane.kind || controller.name !== plane.metadata.name))
    return `it belongs to ${controller.kind} ${controller.name}. Remove that owner, or the Machine's control plane label`;
  const { bootstrap, version } = machine.spec;
  if (bootstrap.configRef?.kind !== distro.bootstrapConfigs.kind)
    return `it was not bootstrapped from a ${distro.bootstrapConfigs.kind}`;
  if (version && Math.abs(minorOf(version) - minorOf(desired.version)) > 1)
    return `it runs ${version}, more than one minor version from ${desired.version}. Set spec.version closer to it`;
  return undefined;
}
