// A cluster that has quorum is backed up before its hosts are destroyed.

import { BackupAnnotation, type BackupRecord, BackupStatuses } from '../../src/api/backup.js';
import { backupRecordOf } from '../../src/control-plane/model/backup.js';
import { annotatePlane, failed, type Outcome, type RestoreContext } from './context.js';

const ATTEMPTS = 3;
const WAIVE = 'To go on without one, add --without-backup';

export const NO_POLICY = `the cluster has quorum, and no BackupPolicy selects it for the backup that comes first. ${WAIVE}`;

export async function backupsOf({ ports, plane, plan }: RestoreContext): Promise<BackupRecord | undefined> {
  const key = { namespace: plane.metadata.namespace, name: plan.state.cluster?.metadata.name ?? '' };
  return backupRecordOf(await ports.management.get(BackupStatuses, key), plane);
}

export async function backUpFirst(context: RestoreContext): Promise<Outcome> {
  const { plane, restore } = context;
  const request = `before restore ${restore.metadata.uid}`;
  const record = await backupsOf(context);
  if (!record) return failed(NO_POLICY);
  const { last, failure } = record;
  if (last?.request === request)
    return { backupBefore: last.id, message: `Backup ${last.id} has the cluster as it was.` };
  const isAsked = plane.metadata.annotations?.[BackupAnnotation.request] === request;
  const isRecent = Date.parse(failure?.at ?? '') > Date.parse(restore.status?.since ?? '');
  if (isAsked && isRecent && failure && failure.count >= ATTEMPTS)
    return failed(`the backup that comes first failed: ${failure.cause.replace(/\.$/, '')}. ${WAIVE}`);
  await annotatePlane(context, { [BackupAnnotation.request]: request });
  return { message: 'The cluster has quorum, so it is backed up first.' };
}
