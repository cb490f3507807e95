import type { ContractReference, KubeObject, LabelSelector, OwnerReference } from './meta.js';
import { Label } from './names.js';
import { groupOf } from './resource.js';
import type { EntityRef } from './temporal/messages.js';

export function refOf({ metadata }: KubeObject): EntityRef {
  return { namespace: metadata.namespace ?? '', name: metadata.name, uid: metadata.uid ?? '' };
}

export function annotationOf(object: KubeObject, name: string): string | undefined {
  return object.metadata.annotations?.[name];
}

export function hasAnnotation(object: KubeObject, name: string): boolean {
  return annotationOf(object, name) !== undefined;
}

export function isDeleting(object: KubeObject): boolean {
  return object.metadata.deletionTimestamp !== undefined;
}

/** By its owner, or by its label until a Cluster owns it. */
export function clusterNameOf({ metadata }: KubeObject): string | undefined {
  return metadata.ownerReferences?.find(({ kind }) => kind === 'Cluster')?.name ?? metadata.labels?.[Label.clusterName];
}

export function controllerOf(object: KubeObject): OwnerReference | undefined {
  return object.metadata.ownerReferences?.find((owner) => owner.controller);
}

export function isControlledBy(object: KubeObject, owner: KubeObject): boolean {
  const controller = controllerOf(object);
  return controller !== undefined && controller.uid === owner.metadata.uid;
}

export function isOwnedBy(object: KubeObject, owner: KubeObject): boolean {
  return object.metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid) ?? false;
}

export function asOwner(owner: KubeObject): OwnerReference {
  return { apiVersion: owner.apiVersion, kind: owner.kind, name: owner.metadata.name, uid: refOf(owner).uid };
}

export function asController(owner: KubeObject): OwnerReference {
  return { ...asOwner(owner), controller: true, blockOwnerDeletion: true };
}

export function referenceTo(object: KubeObject): ContractReference {
  return { apiGroup: groupOf(object), kind: object.kind, name: object.metadata.name };
}

export function refersTo(reference: ContractReference | undefined, object: KubeObject): boolean {
  return (
    reference?.name === object.metadata.name && reference.kind === object.kind && reference.apiGroup === groupOf(object)
  );
}

export function selects(selector: LabelSelector, { metadata: { labels = {} } }: KubeObject): boolean {
  return (
    Object.entries(selector.matchLabels ?? {}).every(([key, value]) => labels[key] === value) &&
    (selector.matchExpressions ?? []).every(({ key, operator, values = [] }) => {
      const value = labels[key];
      if (operator === 'Exists' || operator === 'DoesNotExist')
        return (value !== undefined) === (operator === 'Exists');
      return (value !== undefined && values.includes(value)) === (operator === 'In');
    })
  );
}
