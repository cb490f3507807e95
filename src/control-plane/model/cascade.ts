import { Secrets } from '../../api/core.js';
import {
  controlPlaneGuard,
  isCollecting,
  isGuardedBy,
  ownersBesideGuards,
  referenceToGuard,
} from '../../api/deletion-guard.js';
import { Machines } from '../../api/machine.js';
import type { KubeObject } from '../../api/meta.js';
import { Annotation } from '../../api/names.js';
import { annotationOf, isControlledBy, isDeleting, refersTo } from '../../api/objects.js';
import { isA } from '../../api/resource.js';
import type { Write } from '../../objects/write.js';
import type { ControlPlaneState } from './model.js';

// What `kubectl delete --cascade` means for a control plane.

function secretsOf({ management, plane }: ControlPlaneState): KubeObject[] {
  return management.filter((object) => isA(Secrets, object) && isControlledBy(object, plane));
}

/** What a foreground deletion must not take before its turn, and the guard does not own yet. */
export function unguarded(s: ControlPlaneState): KubeObject[] {
  if (isDeleting(s.plane) || s.replicas.length === 0) return [];
  const guard = controlPlaneGuard(s.plane.metadata);
  const hosts = s.active.flatMap(({ host }) => host ?? []);
  // The garbage collector cannot follow a reference with an API version that is not served.
  return [...secretsOf(s), ...hosts].filter(
    (object) => !isDeleting(object) && referenceToGuard(object, guard)?.apiVersion !== guard.object.apiVersion,
  );
}

export function isForegroundOnRecord({ plane }: ControlPlaneState): boolean {
  const recorded = annotationOf(plane, Annotation.deletedInForeground);
  return recorded !== undefined && recorded === plane.metadata.uid;
}

/**
 * The garbage collector's finalizer may be long gone, so this goes by what it leaves: a control plane that owns nothing.
 * The end of a foreground deletion looks the same. That one is on record by then, since the collector's finalizer stays
 * for as long as a Machine does, and our hook holds each Machine.
 */
export function hasOrphanedAll(s: ControlPlaneState): boolean {
  if (isCollecting(s.plane, 'orphan') || s.replicas.length > 0) return false;
  // The collector misses a Secret that is made while it orphans, and that one must not take the CAs with it.
  if (secretsOf(s).length > 0) return s.unowned.length > 0 && hasLetGoOfSecret(s);
  return s.unowned.length > 0 || !isForegroundOnRecord(s);
}

function hasLetGoOfSecret({ management, plane }: ControlPlaneState): boolean {
  const guard = controlPlaneGuard(plane.metadata);
  return management.some((one) => isA(Secrets, one) && isGuardedBy(one, guard) && !isControlledBy(one, plane));
}

/**
 * The guard also keeps the host of a Machine whose finalizer was removed by hand, so this does what the collector would
 * have done. The bootstrap config has no guard, and shows which that is: it is either collected or orphaned.
 */
export function hostsOfLostMachines({ management, plane, distro }: ControlPlaneState): Write[] {
  const guard = controlPlaneGuard(plane.metadata);
  const machines = management.filter((object) => isA(Machines, object));
  const loose = management.filter(
    (object) =>
      isA(distro.bootstrapConfigs, object) && !machines.some(({ spec }) => refersTo(spec.bootstrap.configRef, object)),
  );
  return management.flatMap((object): Write[] => {
    const { ownerReferences = [] } = object.metadata;
    const abandoned = ownerReferences.length === 1 && isGuardedBy(object, guard) && !isDeleting(object);
    if (!abandoned || isA(Secrets, object)) return [];
    if (machines.some(({ spec }) => refersTo(spec.infrastructureRef, object))) return [];
    if (loose.length === 0) return [{ verb: 'delete', object }];
    if (loose.every((config) => ownersBesideGuards(config).length > 0)) return [];
    return [{ verb: 'patch', object, patch: { metadata: { ownerReferences: null } } }];
  });
}
