// How far a Machine's in-place update has come, as its objects show it.
import type { Machine } from '../../api/machine.js';
import type { KubeObject } from '../../api/meta.js';
import { Annotation } from '../../api/names.js';
import { annotationOf, hasAnnotation } from '../../api/objects.js';
import { InPlaceUpdate, recordOf } from '../../api/records.js';
import { conditionOf } from '../../objects/conditions.js';
import { blocked, kubectlDelete, type Next, wait } from '../../objects/step.js';
import type { Observation, Replica, Update } from './model.js';
import { isRunning } from './quorum.js';

export const UPDATE_HOOK = 'UpdateMachine';

/** What a Machine is outdated in until its update has ended. Its spec and its stamp change before its host does. */
export const UPDATE_FIELD = `metadata.annotations[${Annotation.inPlaceUpdate}]`;

export function pendingHooksOf(machine: Machine): string[] {
  return annotationOf(machine, Annotation.pendingHooks)?.match(/[^\s,]+/g) ?? [];
}

export function updateRecordOf(object: KubeObject | undefined): InPlaceUpdate | undefined {
  return object && recordOf(object, Annotation.inPlaceUpdate, InPlaceUpdate);
}

/** The config gets the record first and loses it first. */
export function updateOf(machine: Machine, config: KubeObject | undefined): Update | undefined {
  const [record, begun] = [updateRecordOf(machine), updateRecordOf(config)];
  if (pendingHooksOf(machine).includes(UPDATE_HOOK)) return { stage: 'running', record };
  if (hasAnnotation(machine, Annotation.updateInProgress)) return { stage: 'stranded', record };
  return record ? { stage: 'ending', record } : begun && { stage: 'starting', record: begun };
}

/** Its etcd member and its API server may stop at any moment, so nothing counts on them. */
export function isUpdating({ update }: Replica): boolean {
  return update?.stage === 'running';
}

/** There is no timeout and no way back, so the advice is always a replacement. */
export function awaitUpdate({ standalone }: Observation, { name, machine, member }: Replica, also = ''): Next {
  const replace = `To replace the Machine, run: ${kubectlDelete(machine)}`;
  if (standalone)
    return blocked(
      'Unsupported',
      `${name} is marked for an in-place update, but in standalone mode nothing calls the hook ${UPDATE_HOOK}. ${replace}`,
    );
  const down = member && !isRunning(member) ? ' Its etcd member is down.' : '';
  const advice =
    conditionOf(machine, 'Updating')?.reason === 'InPlaceUpdateFailed'
      ? `The hook ${UPDATE_HOOK} fails, and the logs of the extension and of Cluster API's core say why.`
      : "If it lasts, read its condition Updating, and check that Cluster API's core has the feature gate InPlaceUpdates.";
  return wait('InPlaceUpdate', `Waiting for the in-place update of ${name}.${down}${also} ${advice} ${replace}`);
}
