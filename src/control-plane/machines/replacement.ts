import { listed } from '../../api/text.js';
import { nameTemplateFault } from '../../objects/naming.js';
import { blocked, type Next, wait } from '../../objects/step.js';
import { alarm } from '../model/alarms.js';
import { allowCommand, type MachineSpec, presentSpec } from '../model/allowed-spec.js';
import { missingCredentials } from '../model/credentials.js';
import type { ControlPlaneState } from '../model/model.js';
import { invalidSpec, unbootable, unsupported } from '../model/validity.js';

/** Why no Machine can be made and join. No live voter is given up meanwhile, unless it is surplus. */
export function cannotMake(s: ControlPlaneState, spec: MachineSpec): Next | undefined {
  return (
    missingCredentials(s) ??
    invalidSpec(s) ??
    unbootable(s, spec.desired) ??
    unreadTemplate(s, spec) ??
    unlikeSibling(s, spec) ??
    missingTemplate(spec) ??
    alarm(s)
  );
}

/** The old Machines' versions and the old cluster's state are no obstacle, since all of that goes. */
export function cannotMakeSeed(s: ControlPlaneState): Next | undefined {
  const spec = presentSpec(s);
  const faults = [...s.desired.invalid, nameTemplateFault(s)].filter((fault) => fault !== undefined);
  return (
    (faults.length > 0 ? blocked('InvalidSpec', `${faults.join('; ')}. Correct the spec to go on.`) : undefined) ??
    unsupported({ ...s, replicas: [] }) ??
    unbootable({ ...s, initialized: true }) ??
    unreadTemplate(s, spec) ??
    missingTemplate(spec) ??
    (s.initialized ? missingCredentials(s) : undefined)
  );
}

function unreadTemplate(
  { unread }: ControlPlaneState,
  { templateRef: { kind, name }, sibling }: MachineSpec,
): Next | undefined {
  // Only a sibling's host says which template it came from.
  const hostKind = sibling?.machine.spec.infrastructureRef.kind;
  const failure = unread.find((one) => one.kind === kind || one.kind === hostKind);
  return (
    failure &&
    wait(
      'TemplateUnread',
      `${kind} ${name} could not be read: ${failure.error}. Check the provider, and Quorate's roles.`,
      { poll: true },
    )
  );
}

function missingTemplate({ template, templateRef: { kind, name } }: MachineSpec): Next | undefined {
  if (template) return undefined;
  return blocked('TemplateMissing', `${kind} ${name} does not exist. Create it, or refer to another.`, { poll: true });
}

function unlikeSibling(s: ControlPlaneState, { sibling, template, templateRef }: MachineSpec): Next | undefined {
  const changed = (sibling && s.upToDate.get(sibling)?.changed) ?? [];
  const live = changed.filter((field) => s.distro.fieldsReadLive?.some((prefix) => field.startsWith(prefix)));
  // Letting the change through would not help where it has the same template.
  const gone = sibling && !template && templateRef.name !== s.plane.spec.machineTemplate.spec.infrastructureRef.name;
  if (!gone && live.length === 0) return undefined;
  const [why, fix] = gone
    ? [`${templateRef.kind} ${templateRef.name} does not exist`, 'Create it again']
    : [`the bootstrap provider takes ${listed(live)} from the current spec`, 'Revert that'];
  return blocked(
    'ChangeNotAllowed',
    `The change of the spec has to wait, and no Machine can be made like ${sibling?.name}: ${why}. ${fix}, or let the change through with: ${allowCommand(s)}`,
    { poll: true },
  );
}
