import { backupActivities } from '../../activities/backup/backup.js';
import { BackupAnnotation, type BackupStatus, backupPolicyOf } from '../../src/api/backup.js';
import type { ControlPlane } from '../../src/api/control-plane.js';
import { Annotation } from '../../src/api/names.js';
import { annotationOf, clusterNameOf, hasAnnotation, isDeleting, isOwnedBy } from '../../src/api/objects.js';
import { BACKUP_WORKFLOW } from '../../src/api/temporal/backup.js';
import { awaitsBackup, holdsData, refusalOf } from '../../src/backup/schedule.js';
import { Relevant } from '../../src/control-plane/read/watched.js';
import { BackupFleet } from '../backup/fleet.js';
import { Followers } from '../backup/followers.js';
import { reportOnPolicies } from '../backup/policies.js';
import { backupGauges } from '../metrics/backups.js';
import type { Role, Watching } from '../role.js';

/** One workflow for each control plane that a BackupPolicy selects, handed over or not. */
export function backupRole(): Role {
  return {
    activities: backupActivities,
    watch,
    gauges(watching) {
      const fleet = new BackupFleet(watching);
      return backupGauges(() => fleet.covered());
    },
  };
}

function relevantOfPlane(plane: ControlPlane): unknown {
  const { metadata, spec, status } = plane;
  return [
    [metadata.labels, metadata.generation, isDeleting(plane), clusterNameOf(plane), holdsData(plane)],
    [annotationOf(plane, BackupAnnotation.request), hasAnnotation(plane, Annotation.task), awaitsBackup(plane)],
    annotationOf(plane, Annotation.restore),
    [spec.version, status?.observedGeneration, status?.version, status?.upToDateReplicas === status?.replicas],
  ];
}

/** Progress and stored changes wake nothing. */
function relevantOfStatus({ status }: BackupStatus): unknown {
  return [status?.running?.id, status?.chain?.id, status?.chainFailure === undefined];
}

function watch(watching: Watching): void {
  const { backlog, shard } = watching;
  const fleet = new BackupFleet(watching);
  const followers = new Followers(watching, fleet);
  /** The control planes that have a workflow. */
  const known = new Set<string | undefined>();

  function sync(seen: ControlPlane, inTurn = false): void {
    const { namespace, uid } = seen.metadata;
    const plane = fleet.kinds.map((kind) => kind.get(seen.metadata)).find((one) => one?.metadata.uid === uid);
    const cluster = clusterNameOf(plane ?? seen) ?? '';
    const policy = plane && cluster && !isDeleting(plane) && backupPolicyOf(fleet.policies.all(namespace), plane);
    const status = [fleet.statuses.get({ namespace, name: cluster })].find((one) => one && isOwnedBy(one, seen));
    if (!policy && !status && !known.has(uid)) return;
    const isOurs = shard.owns(namespace, cluster);
    const isFollowed = policy && isOurs && policy.spec.continuous && holdsData(plane) && !refusalOf(plane);
    followers.set(seen, isFollowed ? status : undefined);
    if (policy) known.add(uid);
    else known.delete(uid);

    const key = `${BACKUP_WORKFLOW} ${uid}`;
    backlog.drop(key);
    const wake = (): void => (policy ? watching.wake : watching.retire)(BACKUP_WORKFLOW, seen);
    if (!isOurs) watching.leave(BACKUP_WORKFLOW, seen, !policy);
    else if (inTurn) backlog.add(key, wake);
    else wake();
  }
  const syncAll = (namespace?: string): void => {
    for (const plane of fleet.planes(namespace)) sync(plane, true);
  };

  for (const kind of fleet.kinds) kind.onRelevantChange(relevantOfPlane, sync);
  fleet.policies.onRelevantChange(Relevant.declared, ({ metadata }) => syncAll(metadata.namespace));
  fleet.statuses.onRelevantChange(relevantOfStatus, (status, initial) => {
    const plane = fleet.ownerOf(status);
    if (plane) sync(plane, initial);
  });
  shard.onChange(syncAll);
  void reportOnPolicies(watching, fleet);
}
