// The parts of a deletion that others carry out.
import { HookPrefix } from '../../api/names.js';
import { listed } from '../../api/text.js';
import { conditionOf } from '../../objects/conditions.js';
import { type Next, wait } from '../../objects/step.js';
import type { ControlPlaneState, Replica } from '../model/model.js';

export function deletedAt({ machine }: Replica): number {
  return Date.parse(machine.metadata.deletionTimestamp ?? '');
}

/** A kubelet loses its API server when its member leaves, so the drain and other parties' hooks come first. */
export function beforeOurHook({ distro }: ControlPlaneState, replica: Replica): Next | undefined {
  const { name, machine } = replica;
  const deleting = conditionOf(machine, 'Deleting');
  if (deleting?.status !== 'True' || deleting.reason !== 'WaitingForPreTerminateHook') {
    const stage = deleting?.status === 'True' ? ` (${deleting.reason})` : '';
    return wait(
      'Drain',
      `Waiting for ${name} to drain${stage}. If it is stuck, fix what its Deleting condition names, or set nodeDrainTimeoutSeconds in the machine template.`,
      // Until its timeout, it ends by itself.
      { since: deletedAt(replica) + (machine.spec.deletion?.nodeDrainTimeoutSeconds ?? 0) * 1000 },
    );
  }
  const hooks = Object.keys(machine.metadata.annotations ?? {}).filter(
    (annotation) => annotation.startsWith(HookPrefix.preTerminate) && annotation !== distro.hook,
  );
  if (hooks.length === 0) return undefined;
  return wait('OtherHooks', `Waiting for ${listed(hooks)} on ${name}. Whoever set a hook has to remove it.`, {
    since: Date.parse(machine.status?.deletion?.waitForPreTerminateHookStartTime ?? '') || deletedAt(replica),
  });
}

export function awaitHostDeletion({ name, host }: Replica): Next {
  return wait('HostDeletion', `Waiting for ${name} to go. If it is stuck, its Deleting condition says why.`, {
    since: Date.parse(host?.metadata.deletionTimestamp ?? '') || undefined,
  });
}
