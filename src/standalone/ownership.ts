import type { KubeObject, OwnerReference } from '../api/meta.js';
import { Label } from '../api/names.js';
import { asOwner, isDeleting } from '../api/objects.js';
import type { Resource } from '../api/resource.js';
import type { MergePatch } from '../clients/kube/kube.js';
import { ownersWith } from '../objects/metadata.js';
import { clusterNameFault } from '../objects/naming.js';
import type { Effect } from './plan.js';

export interface Belonging {
  clusterName?: string;
  owner?: OwnerReference;
  /** An owner that only held the object until `owner` came. */
  maker?: OwnerReference;
  finalizer?: string;
}

/** One that is being deleted takes on nothing: it may have been asked to orphan what it had. */
export function asLastingOwner(owner: KubeObject | undefined): OwnerReference | undefined {
  return owner && !isDeleting(owner) ? asOwner(owner) : undefined;
}

/** The write that gives an object its cluster label, owner and finalizer, unless it has them. */
export function claim(
  resource: Resource,
  object: KubeObject,
  { clusterName, owner, maker, finalizer }: Belonging,
): Effect | undefined {
  if (isDeleting(object)) return undefined;
  const { labels, finalizers = [] } = object.metadata;
  const owners = owner && ownersWith(object, owner);
  // A control plane reports a name that fits no label only once its Cluster owns it.
  const unlabelled = clusterName && labels?.[Label.clusterName] !== clusterName && !clusterNameFault(clusterName);
  const metadata = {
    ...(unlabelled && { labels: { [Label.clusterName]: clusterName } }),
    ...(owners && { ownerReferences: owners.filter(({ uid }) => uid !== maker?.uid) }),
    ...(finalizer && !finalizers.includes(finalizer) && { finalizers: [...finalizers, finalizer] }),
  };
  return Object.keys(metadata).length > 0 ? edit(resource, object, { metadata }) : undefined;
}

export function release(resource: Resource, object: KubeObject, finalizer: string): Effect | undefined {
  const { finalizers = [] } = object.metadata;
  if (!finalizers.includes(finalizer)) return undefined;
  const metadata = { finalizers: finalizers.filter((other) => other !== finalizer) };
  return edit(resource, object, { metadata });
}

export function edit(resource: Resource, object: KubeObject, patch: MergePatch): Effect {
  return { verb: 'patch', resource, object, patch };
}

export function remove(resource: Resource, object: KubeObject): Effect | undefined {
  return isDeleting(object) ? undefined : { verb: 'delete', resource, object };
}

export function isControlPlaneMachine(machine: KubeObject): boolean {
  return machine.metadata.labels?.[Label.controlPlane] !== undefined;
}
