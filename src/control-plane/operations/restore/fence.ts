// Two old hosts that come back are a quorum behind the same endpoint, with the same CAs. So all of them go first.

import { Annotation, HookPrefix } from '../../../api/names.js';
import { hasAnnotation } from '../../../api/objects.js';
import { argument, listed } from '../../../api/text.js';
import { conditionOf } from '../../../objects/conditions.js';
import { type Next, wait } from '../../../objects/step.js';
import { deletedAt } from '../../machines/drain.js';
import type { ControlPlaneState, Housekeeping, Replica } from '../../model/model.js';
import { hostsWithoutMachine, seedOf } from '../../model/restore.js';

/** Without these, core would wait for ever on an API server that is dead. */
export function fenceTask(doomed: Replica[]): Housekeeping[] {
  const annotations = { [Annotation.excludeDrain]: 'true', [Annotation.excludeVolumeWait]: 'true' };
  const due = doomed.filter(({ machine }) => Object.keys(annotations).some((name) => !hasAnnotation(machine, name)));
  const patch = { metadata: { annotations }, spec: { deletion: { nodeDeletionTimeoutSeconds: 1 } } };
  const effects = due.map(({ machine }) => ({ verb: 'patch', object: machine, patch, unconditional: true }) as const);
  const summary = `Exempt ${listed(due.map(({ name }) => name))} from the drain`;
  return due.length > 0 ? [{ name: 'annotateMachines', summary, prerequisite: true, effects }] : [];
}

export function destroy({ distro }: ControlPlaneState, doomed: Replica[]): Next | undefined {
  const why = 'a restore has no use for it';
  const held = doomed.find(({ deleting, machine }) => deleting && hasAnnotation(machine, distro.hook));
  if (held) return { action: 'releaseMachine', machine: held.name, reason: `Release ${held.name}: ${why}.` };
  const active = doomed.find(({ deleting }) => !deleting);
  return active && { action: 'deleteMachine', machine: active.name, reason: `Delete ${active.name}: ${why}.` };
}

/** Undefined once no host but the seed's is left, as far as the management cluster knows. */
export function awaitFence(
  s: ControlPlaneState,
  old = s.replicas.filter((replica) => replica !== seedOf(s)),
): Next | undefined {
  const [first] = old;
  const hooks = Object.keys(first?.machine.metadata.annotations ?? {}).filter(
    (name) => name !== s.distro.hook && Object.values(HookPrefix).some((prefix) => name.startsWith(prefix)),
  );
  if (first && hooks.length > 0)
    return wait('OtherHooks', `Waiting for ${listed(hooks)} on ${first.name}. Whoever set a hook has to remove it.`, {
      since: deletedAt(first),
    });
  const left = first?.machine ?? s.unowned[0] ?? hostsWithoutMachine(s)[0];
  if (left) {
    const { namespace, name } = left.metadata;
    const stage = conditionOf(first?.machine, 'Deleting')?.reason;
    const command = `kubectl annotate -n ${argument(namespace)} ${argument(left.kind.toLowerCase())} ${argument(name)} ${Annotation.hostIsOff}=true`;
    const reason = `Waiting for ${left.kind} ${name} to go${stage ? ` (${stage})` : ''}, since the restored cluster starts only once every old host has. If its provider cannot delete the host, switch it off for good and run: ${command}`;
    return wait('Fence', reason, { since: first && deletedAt(first) });
  }
  const kind = s.plane.spec.machineTemplate.spec.infrastructureRef.kind.replace(/Template$/, '');
  const unread = s.unread.find((one) => one.kind === kind);
  return (
    unread &&
    wait('HostsUnread', `${kind} could not be read: ${unread.error}. Check the provider, and Quorate's roles.`, {
      poll: true,
    })
  );
}
