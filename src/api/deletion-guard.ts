import { ConfigMaps, Secrets } from './core.js';
import type { KubeObject, OwnerReference } from './meta.js';
import type { Resource } from './resource.js';

// In a foreground deletion the garbage collector deletes every dependent at once, whatever blockOwnerDeletion says.
// It spares only one that has another owner, and takes the deleted owner off it instead. A deletion guard is that other
// owner: an empty object that has no owner itself, and that Quorate deletes when the teardown is over.

const SUFFIX = '-deletion-guard';
const GUARD_LABEL = 'quorate.dev/deletion-guard';
/** clusterctl moves no object before all of its owners, and one without an owner only if it has this label. */
const MOVE_LABEL = 'clusterctl.cluster.x-k8s.io/move';
const MAX_NAME_LENGTH = 253;

/** The garbage collector's own. It removes each when it has done its part, and waits for nobody. */
export const CollectorFinalizer = { orphan: 'orphan', foreground: 'foregroundDeletion' } as const;

export interface Guard {
  resource: Resource;
  object: KubeObject;
}

interface Named {
  namespace?: string;
  name: string;
}

/** A Secret, since beside upstream Quorate may write no ConfigMap. */
export function controlPlaneGuard(plane: Named): Guard {
  return guardOf(Secrets, plane);
}

export function clusterGuard(cluster: Named): Guard {
  return guardOf(ConfigMaps, cluster);
}

function guardOf(resource: Resource, { namespace, name }: Named): Guard {
  const metadata = { namespace, name: suffixed(name, SUFFIX), labels: { [GUARD_LABEL]: '', [MOVE_LABEL]: '' } };
  return { resource, object: { apiVersion: resource.apiVersion, kind: resource.kind, metadata } };
}

export function suffixed(name: string, suffix: string): string {
  return name.slice(0, MAX_NAME_LENGTH - suffix.length).replace(/\.$/, '') + suffix;
}

/** Somebody else's object may have a guard's name. */
export function isGuard({ metadata }: KubeObject): boolean {
  return metadata.labels?.[GUARD_LABEL] !== undefined;
}

export function referenceToGuard({ metadata }: KubeObject, { object }: Guard): OwnerReference | undefined {
  return metadata.ownerReferences?.find(({ kind, name }) => kind === object.kind && name === object.metadata.name);
}

export function isGuardedBy(object: KubeObject, guard: Guard): boolean {
  return referenceToGuard(object, guard) !== undefined;
}

export function ownersBesideGuards({ metadata }: KubeObject): OwnerReference[] {
  return (metadata.ownerReferences ?? []).filter(
    ({ apiVersion, name }) => apiVersion !== 'v1' || !name.endsWith(SUFFIX),
  );
}

export function isCollecting({ metadata }: KubeObject, how: keyof typeof CollectorFinalizer): boolean {
  return metadata.deletionTimestamp !== undefined && (metadata.finalizers?.includes(CollectorFinalizer[how]) ?? false);
}

/** After this patch, a plain delete leaves the object's dependents where they are. */
export const KEEP_DEPENDENTS = { metadata: { finalizers: [CollectorFinalizer.orphan] } };
