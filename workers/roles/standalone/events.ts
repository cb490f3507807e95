import { isDeepStrictEqual } from 'node:util';
import type { KubeObject } from '../../../src/api/meta.js';
import type { Change, Informer } from '../../../src/clients/kube/informer.js';
import type { Watching } from '../../role.js';

// A workflow is woken when an object's relevant fields change: those that the role's decision reads.

export function changed<T>({ before, after }: Change<T>, fieldsOf: (object: T) => unknown): boolean {
  return !before || !after || !isDeepStrictEqual(fieldsOf(before), fieldsOf(after));
}

export function onRelevantChange<T extends KubeObject>(
  informer: Informer<T>,
  fieldsOf: (object: T) => unknown,
  listener: (object: T) => void,
): void {
  informer.onChange((change) => {
    if (changed(change, fieldsOf)) listener(change.object);
  });
}

/** Keeps one workflow for each object. Returns a function that wakes those in a namespace that pass a test. */
export function follow<T extends KubeObject>(
  watching: Watching,
  workflowType: string,
  informer: Informer<T>,
  fieldsOf: (object: T) => unknown,
): (near: KubeObject, test: (object: T) => boolean) => void {
  informer.onChange((change) => {
    if (!change.after) watching.retire(workflowType, change.object);
    else if (changed(change, fieldsOf)) watching.wake(workflowType, change.object);
  });
  return (near, test) => {
    for (const object of informer.all(near.metadata.namespace))
      if (object.metadata.namespace === near.metadata.namespace && test(object)) watching.wake(workflowType, object);
  };
}
