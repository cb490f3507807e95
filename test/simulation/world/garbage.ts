import type { Store } from './store.js';

/**
 * One sweep of Kubernetes' garbage collector. An object goes once none of its owners exists, by UID, and otherwise
 * loses those that do not. One that is deleted with the finalizer `orphan` is taken off its dependents first.
 */
export function sweepGarbage(store: Store): void {
  const objects = store.everything();
  const uids = new Set(objects.map(({ metadata }) => metadata.uid));
  const orphaning = objects.filter(
    ({ metadata }) => metadata.deletionTimestamp && metadata.finalizers?.includes('orphan'),
  );
  for (const object of objects) {
    const { name, ownerReferences = [] } = object.metadata;
    const kept = ownerReferences.filter(({ uid }) => !orphaning.some(({ metadata }) => metadata.uid === uid));
    const living = kept.filter(({ uid }) => uids.has(uid));
    if (living.length === ownerReferences.length) continue;
    if (kept.length > 0 && living.length === 0) store.delete(object, { name });
    else store.update(object, name, { metadata: { ownerReferences: living.length > 0 ? living : null } });
  }
  for (const owner of orphaning) {
    const finalizers = owner.metadata.finalizers?.filter((finalizer) => finalizer !== 'orphan');
    store.update(owner, owner.metadata.name, { metadata: { finalizers } });
  }
}
