import { restoreActivities } from '../../activities/restore/restore.js';
import { type ClusterRestore, ClusterRestores, hasEnded, RESTORE_FINALIZER } from '../../src/api/restore.js';
import { RESTORE_WORKFLOW } from '../../src/api/temporal/restore.js';
import type { Settings } from '../../src/control-plane/model/model.js';
import type { Role, Watching } from '../role.js';

/** One workflow for each ClusterRestore, until it has ended and its files are gone. */
export function restoreRole(settings: Settings): Role {
  return { activities: (ports) => restoreActivities(ports, settings), watch };
}

function watch(watching: Watching): void {
  const restores = watching.informer(ClusterRestores, {}, 'optional');
  const isOpen = (restore: ClusterRestore): boolean =>
    !hasEnded(restore) || Boolean(restore.metadata.finalizers?.includes(RESTORE_FINALIZER));
  const known = new Set<string | undefined>();

  function sync(seen: ClusterRestore): void {
    const { namespace, uid } = seen.metadata;
    const present = restores.get(seen.metadata);
    const isDue = present !== undefined && present.metadata.uid === uid && isOpen(present);
    if (!isDue && !known.delete(uid)) return;
    if (isDue) known.add(uid);
    if (!watching.shard.owns(namespace, seen.spec.controlPlane.name)) watching.leave(RESTORE_WORKFLOW, seen, !isDue);
    else (isDue ? watching.wake : watching.retire)(RESTORE_WORKFLOW, seen);
  }
  restores.onRelevantChange(
    (restore) => [restore.metadata.generation, restore.metadata.deletionTimestamp, isOpen(restore)],
    sync,
  );
  watching.shard.onChange(() => restores.all().forEach(sync));
}
