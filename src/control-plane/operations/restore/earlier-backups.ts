import { BackupPolicies, BackupStatuses, backupPolicyOf, versionOf } from '../../../api/backup.js';
import { Annotation } from '../../../api/names.js';
import { hasAnnotation } from '../../../api/objects.js';
import { isA } from '../../../api/resource.js';
import { argument } from '../../../api/text.js';
import { blocked, type Next, wait } from '../../../objects/step.js';
import { backupRecordOf } from '../../model/backup.js';
import type { ControlPlaneState } from '../../model/model.js';

/** A new management cluster that gets the manifests of a lost one must not make an empty cluster in its place. */
export function earlierBackups(s: ControlPlaneState): Next | undefined {
  const { plane, management, cluster } = s;
  if (s.holdsData || s.replicas.length > 0 || hasAnnotation(plane, Annotation.startAfresh)) return undefined;
  const policy = backupPolicyOf(
    management.filter((object) => isA(BackupPolicies, object)),
    plane,
  );
  const unread = s.unread.find(({ kind }) => kind === BackupPolicies.kind)?.error;
  if (s.desired.externalEtcd || (!policy && !unread)) return undefined;
  const status = management.find((object) => isA(BackupStatuses, object));
  const { earlier } = backupRecordOf(status, plane) ?? {};
  const found = policy && earlier?.policy === versionOf(policy) ? earlier : undefined;
  if (found && !found.newest && !found.failure) return undefined;

  const [namespace, name] = [argument(plane.metadata.namespace), argument(plane.metadata.name)];
  const afresh = `To make a new, empty cluster, run: kubectl annotate -n ${namespace} ${plane.kind.toLowerCase()} ${name} ${Annotation.startAfresh}=true`;
  if (found?.newest)
    return blocked(
      'BackupsExist',
      `The store has backups of a cluster named ${cluster?.metadata.name}, the newest ${found.newest}, so none is initialised. To bring that one back, run: quorate restore -n ${namespace} ${name}. ${afresh}`,
      { poll: true },
    );
  const cause = found?.failure ?? unread;
  const trouble = cause ? ` That failed: ${cause.replace(/\.$/, '')}.` : '';
  return wait('BackupsUnread', `Waiting to see whether the store has backups of this cluster.${trouble} ${afresh}`, {
    poll: true,
  });
}
