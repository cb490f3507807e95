import type { Cluster } from '../../../src/api/cluster.js';
import type { Condition, KubeObject } from '../../../src/api/meta.js';
import type { ProviderObject } from '../../../src/api/provider.js';
import { type Conditioned, hasInfrastructure, isInitialized } from '../../../src/standalone/plan.js';

// The parts of objects that several roles compare, to tell whether a change is relevant.

export function metadataFields({ metadata }: KubeObject): unknown {
  return [metadata.labels, metadata.annotations, metadata.ownerReferences, metadata.deletionTimestamp];
}

/** Without heartbeats and generations. Of every type, unless some are given. */
export function conditionFields({ status }: Conditioned, types?: string[]): Condition[] {
  return (status?.conditions ?? [])
    .filter(({ type }) => !types || types.includes(type))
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
  return [metadataFields(object), object.spec, status, conditionFields(object, conditions)];
}

/** What the other roles wait for on a Cluster. */
export function clusterFields(cluster: Cluster): unknown {
  return [cluster.spec, cluster.metadata.deletionTimestamp, hasInfrastructure(cluster), isInitialized(cluster)];
}
