import { type Guard, isGuard, KEEP_DEPENDENTS } from '../../api/deletion-guard.js';
import { KubeObject, type OwnerReference } from '../../api/meta.js';
import { isDeleting, refOf } from '../../api/objects.js';
import { namespaced } from '../../api/resource.js';
import { ignoring, type Kube, KubeError, type MergePatch } from './kube.js';

/** The owners that the patch would add to the object. */
export function ownersAddedBy({ metadata }: MergePatch, object: KubeObject): OwnerReference[] {
  const wanted = (metadata as { ownerReferences?: OwnerReference[] | null } | undefined)?.ownerReferences ?? [];
  return wanted.filter((owner) => !object.metadata.ownerReferences?.some(({ uid }) => uid === owner.uid));
}

/**
 * An object may lack its owner because the garbage collector has orphaned it since that owner was read. Taken back,
 * it would be collected. So the owner is read once more, after the object.
 */
export async function assertOwnersStay(
  kube: Kube,
  namespace: string | undefined,
  owners: OwnerReference[],
): Promise<void> {
  for (const { apiVersion, kind, name, uid } of new Map(owners.map((owner) => [owner.uid, owner])).values()) {
    const owner = await kube.get(namespaced(apiVersion, kind, KubeObject), { namespace, name });
    if (owner?.metadata.uid !== uid || isDeleting(owner))
      throw new KubeError(409, 'Conflict', `${kind} ${name} has been deleted meanwhile`);
  }
}

/** `collect` has the garbage collector take what the guard alone still owns. */
export async function deleteGuard(
  kube: Kube,
  { resource, object }: Guard,
  dependents: 'keep' | 'collect',
): Promise<void> {
  const guard = await kube.get(resource, object.metadata);
  if (!guard || !isGuard(guard) || isDeleting(guard)) return;
  if (dependents === 'keep') await kube.patch(resource, refOf(guard), KEEP_DEPENDENTS).catch(ignoring('NotFound'));
  await kube.delete(resource, refOf(guard));
}
