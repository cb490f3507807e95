import { type ConfigMap, ConfigMaps } from '../api/core.js';
import {
  clusterGuard,
  isCollecting,
  isGuard,
  KEEP_DEPENDENTS,
  ownersBesideGuards,
  suffixed,
} from '../api/deletion-guard.js';
import type { KubeObject } from '../api/meta.js';
import { asOwner, isDeleting, isOwnedBy, refOf } from '../api/objects.js';
import type { Resource } from '../api/resource.js';
import { claim, edit, release, remove } from './ownership.js';
import { claimPart, type Part } from './part.js';
import type { Effect } from './plan.js';

// What `kubectl delete --cascade` means for a Cluster or a Machine.
//
// The garbage collector removes its finalizer without waiting for us, and takes the deleted owner off a guarded object
// whether it orphans or deletes in the foreground. So each Cluster and Machine owns a marker, which nothing else owns.
// The collector deletes that in a foreground deletion, and leaves it without an owner in an orphaning one.

export interface Cascade {
  marker?: ConfigMap;
  /** The Cluster's deletion guard. */
  guard?: KubeObject;
}

export function markerName({ kind, metadata }: KubeObject): string {
  return suffixed(metadata.name, `-${kind.toLowerCase()}-deletion-marker`);
}

/** Whether the object is being deleted, and is to take nothing with it. */
export function isOrphaning(object: KubeObject, finalizer: string, { marker }: Cascade): boolean {
  if (!isDeleting(object)) return false;
  // Once our finalizer is off, another party's may keep the object for longer than its marker.
  if (isCollecting(object, 'orphan') || (!marker && !object.metadata.finalizers?.includes(finalizer))) return true;
  // A restore may drop owners too, but it gives the object a new UID.
  return !!marker && marker.data?.uid === object.metadata.uid && !isOwnedBy(marker, object);
}

export function keepMarker(object: KubeObject, { marker }: Cascade): Effect | undefined {
  if (isDeleting(object) || (marker && isDeleting(marker))) return undefined;
  const data = { uid: refOf(object).uid };
  const ownerReferences = [asOwner(object)];
  if (!marker) {
    const metadata = { namespace: object.metadata.namespace, name: markerName(object), ownerReferences };
    const made: ConfigMap = { apiVersion: ConfigMaps.apiVersion, kind: ConfigMaps.kind, metadata, data };
    return { verb: 'create', resource: ConfigMaps, object: made };
  }
  if (marker.data?.uid !== data.uid) return edit(ConfigMaps, marker, { metadata: { ownerReferences }, data });
  return claim(ConfigMaps, marker, { owner: asOwner(object) });
}

/** The marker goes second, or an interrupted step would forget that it was orphaning. */
export function releaseOrphaning(
  resource: Resource,
  object: KubeObject,
  finalizer: string,
  { marker }: Cascade,
): (Effect | undefined)[] {
  return [release(resource, object, finalizer), marker && remove(ConfigMaps, marker)];
}

/** `former` is an owner that the guard takes the place of. */
export function guardParts(
  cluster: KubeObject,
  { guard }: Cascade,
  parts: (Part | undefined)[],
  former?: KubeObject,
): (Effect | undefined)[] {
  if (isDeleting(cluster) || !parts.some((part) => part?.object)) return [];
  if (!guard) return [{ verb: 'create', ...clusterGuard(cluster.metadata) }];
  if (!isGuard(guard) || isDeleting(guard)) return [];
  return parts.map((part) => claimPart(part, { owner: asOwner(guard), maker: former && asOwner(former) }));
}

export function unguard(part: Part | undefined): Effect | undefined {
  if (!part?.object) return undefined;
  const { resource, object } = part;
  const ownerReferences = ownersBesideGuards(object);
  if (ownerReferences.length === (object.metadata.ownerReferences?.length ?? 0)) return undefined;
  return edit(resource, object, { metadata: { ownerReferences } });
}

/** `collect` has the garbage collector take what the guard alone still owns. */
export function dropGuard({ guard }: Cascade, dependents: 'keep' | 'collect'): Effect[] {
  if (!guard || !isGuard(guard) || isDeleting(guard)) return [];
  const target = { resource: ConfigMaps, object: guard };
  const deletion: Effect = { verb: 'delete', ...target };
  return dependents === 'keep' ? [{ verb: 'patch', ...target, patch: KEEP_DEPENDENTS }, deletion] : [deletion];
}
