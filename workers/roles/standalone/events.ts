import { isDeepStrictEqual } from 'node:util';
import type { Cluster } from '../../../src/api/cluster.js';
import type { Condition, KubeObject } from '../../../src/api/meta.js';
import type { ProviderObject } from '../../../src/api/provider.js';
import type { Informer } from '../../../src/clients/kube/informer.js';
import { type Conditioned, hasInfrastructure, isInitialized } from '../../../src/standalone/plan.js';
import type { Watching } from '../../role.js';

// A workflow is woken when an object's relevant fields change: those that the role's decision reads.

export interface Change<T> {
  object: T;
  before: T | undefined;
  after: T | undefined;
}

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
    for (const object of informer.all())
      if (object.metadata.namespace === near.metadata.namespace && test(object)) watching.wake(workflowType, object);
  };
}

export function metadataFields({ metadata }: KubeObject): unknown {
  return [metadata.labels, metadata.annotations, metadata.ownerReferences, metadata.deletionTimestamp];
}

/** Without heartbeats and generations. */
export function conditionFields({ status }: Conditioned, counts: (type: string) => boolean = () => true): Condition[] {
  return (status?.conditions ?? [])
    .filter(({ type }) => counts(type))
    .map(({ type, status, reason, message, lastTransitionTime }) => ({
      type,
      status,
      reason,
      message,
      lastTransitionTime,
    }));
}

export function providerFields(object: ProviderObject, conditions: string[]): unknown {
  const status = { ...object.status, observedGeneration: undefined, conditions: undefined };
  return [metadataFields(object), object.spec, status, conditionFields(object, (type) => conditions.includes(type))];
}

/** What the other roles wait for on a Cluster. */
export function clusterFields(cluster: Cluster): unknown {
  return [cluster.spec, cluster.metadata.deletionTimestamp, hasInfrastructure(cluster), isInitialized(cluster)];
}
