import { isCollecting } from '../../api/deletion-guard.js';
import { hasAnnotation, isDeleting } from '../../api/objects.js';
import { listed } from '../../api/text.js';
import { type Next, wait } from '../../objects/step.js';
import { metadataTasks } from '../housekeeping/housekeeping.js';
import { hasOrphanedAll } from '../model/cascade.js';
import type { ControlPlaneState } from '../model/model.js';
import type { Operation } from '../model/operation.js';

export const deletion: Operation = {
  name: 'deletion',
  condition: 'Deleting',
  exclusive: true,
  due: ({ plane, cluster }) => isDeleting(plane) || (cluster !== undefined && isDeleting(cluster)),
  cause: () => 'the cluster or its control plane was deleted',
  progress: ({ replicas }) => `Machines left: ${replicas.length}`,
  next(s) {
    if (isDeleting(s.plane)) return tearDown(s);
    if (!s.cluster || !isDeleting(s.cluster)) return undefined;
    return wait('ClusterDeletion', `Cluster ${s.cluster.metadata.name} is being deleted, workers first.`);
  },
  // Timeouts still reach Machines that are going.
  housekeeping(s, next) {
    if (!isDeleting(s.plane) || s.active.length > 0 || next.action !== 'wait') return [];
    return [...(s.cluster ? metadataTasks(s, next) : []), ...(s.distro.housekeeping?.(s) ?? [])];
  },
};

/** The whole cluster goes, so etcd is not asked anything: it may be gone already. */
function tearDown(s: ControlPlaneState): Next {
  const { plane, workers, replicas, distro } = s;
  if (isCollecting(plane, 'orphan'))
    return wait('Orphaning', 'Waiting for the garbage collector to orphan the Machines, which are to be kept.');
  if (hasOrphanedAll(s)) return { action: 'none', reason: 'The control plane owns nothing that has to go with it.' };
  if (workers.length > 0) {
    const names = listed(workers.map(({ kind, metadata }) => `${kind} ${metadata.name}`));
    return wait(
      'Workers',
      `Waiting for the workers to be deleted first: ${names}. Deleting the Cluster deletes them.`,
      {
        poll: true,
      },
    );
  }

  const active = replicas.find(({ deleting }) => !deleting)?.name;
  if (active)
    return {
      action: 'deleteMachine',
      machine: active,
      reason: `Delete ${active}: the control plane is being deleted.`,
    };
  const held = replicas.find(({ machine }) => hasAnnotation(machine, distro.hook))?.name;
  if (held)
    return { action: 'releaseMachine', machine: held, reason: `Release ${held}: the control plane is being deleted.` };
  if (replicas.length === 0) return { action: 'none', reason: 'Every Machine is gone.' };
  const names = listed(replicas.map(({ name }) => name));
  return wait('HostDeletion', `Waiting for ${names} to go. If one is stuck, its Deleting condition says why.`);
}
