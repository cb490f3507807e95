// What the planner knows of backups. They are taken by a workflow of their own.

import {
  BackupAnnotation,
  BackupPolicies,
  type BackupRecord,
  type BackupStatus,
  BackupStatuses,
  backupPolicyOf,
  type LastBackup,
} from '../../api/backup.js';
import type { ControlPlane } from '../../api/control-plane.js';
import type { Member } from '../../api/etcd.js';
import type { Machine } from '../../api/machine.js';
import { Annotation } from '../../api/names.js';
import { annotationOf, hasAnnotation, isOwnedBy } from '../../api/objects.js';
import { isA } from '../../api/resource.js';
import { argument } from '../../api/text.js';
import { type Next, wait } from '../../objects/step.js';
import { byVersion, withPrefix } from '../../objects/versions.js';
import { caProgressOf } from './ca.js';
import { isFragmented } from './database-size.js';
import type { Observation } from './model.js';

/** An upgrade that has not begun this long after its backup gets another. */
const FRESH_MS = 10 * 60_000;
/** A backup that has not reported for this long has lost its worker. It gives up sooner by itself. */
export const BACKUP_SILENT_MS = 30_000;

type Seen = Pick<Observation, 'plane' | 'management' | 'unread' | 'replicas' | 'etcd' | 'now'>;

/** One that an earlier control plane of the same name has left says nothing about this one. */
export function backupRecordOf(status: BackupStatus | undefined, plane: ControlPlane): BackupRecord | undefined {
  return status && isOwnedBy(status, plane) ? (status.status ?? {}) : undefined;
}

export function isBackupRunning({ running }: BackupRecord, now: number): boolean {
  return running !== undefined && Math.abs(now - Date.parse(running.heartbeatAt)) < BACKUP_SILENT_MS;
}

/** Retention keeps those of these two reasons for longer. */
export function isFreshFor({ spec }: ControlPlane, last: LastBackup | undefined, now: number): boolean {
  if (last?.reason !== 'BeforeUpgrade' && last?.reason !== 'Requested') return false;
  return last.specVersion === withPrefix(spec.version) && now - Date.parse(last.verifiedAt) < FRESH_MS;
}

/** No Machine has the spec's version yet. A revert finds one that has, or asks for a lower version. */
function isUpgradeAhead({ spec }: ControlPlane, machines: Machine[]): boolean {
  const isOlder = ({ spec: { version } }: Machine): boolean =>
    version !== undefined && byVersion(withPrefix(version), withPrefix(spec.version)) < 0;
  return machines.length > 0 && machines.every(isOlder);
}

/** An upgrade or a defragmentation may be due, or a phase of the CAs' change may be at its end. Only then are backups read. */
export function restsOnBackups(plane: ControlPlane, machines: Machine[], members: Member[]): boolean {
  const isAsked = [Annotation.task, Annotation.defragment].some((name) => hasAnnotation(plane, name));
  const needsRoom = members.some((member) => isFragmented(member) || member.alarms?.length);
  return isAsked || needsRoom || caProgressOf(plane)?.stage === 'backup' || isUpgradeAhead(plane, machines);
}

function recordIn({ management, plane }: Seen): BackupRecord {
  const status = management.find((object) => isA(BackupStatuses, object));
  return backupRecordOf(status, plane) ?? {};
}

export function backupsUnread({ unread }: Seen): string | undefined {
  return unread.find(({ kind }) => kind === BackupPolicies.kind)?.error;
}

export function isSnapshotRunning(s: Seen): boolean {
  const record = recordIn(s);
  return isBackupRunning(record, s.now) && record.running?.phase === 'Snapshot';
}

function markOf({ spec, metadata }: ControlPlane): string {
  return `${withPrefix(spec.version)}/${metadata.generation}`;
}

/** The upgrade has not begun, and may begin only on a fresh backup. */
export function needsBackup(s: Seen): boolean {
  const { plane, replicas, etcd } = s;
  const machines = replicas.map(({ machine }) => machine);
  if (!etcd || !isUpgradeAhead(plane, machines)) return false;
  if (annotationOf(plane, BackupAnnotation.backedUpFor) === markOf(plane)) return false;
  return (
    withPrefix(annotationOf(plane, BackupAnnotation.skip) ?? '') !== withPrefix(plane.spec.version) && isCovered(s)
  );
}

function isCovered(s: Seen): boolean {
  const { plane, management } = s;
  const policies = management.filter((object) => isA(BackupPolicies, object));
  return backupsUnread(s) !== undefined || backupPolicyOf(policies, plane) !== undefined;
}

/** Undefined once there is one, or where no policy takes any. */
export function awaitBackupSince(s: Seen, since: number, when: string): Next | undefined {
  const taken = Date.parse(recordIn(s).last?.takenAt ?? '') >= since;
  return !s.etcd || taken || !isCovered(s) ? undefined : awaitBackup(s, when);
}

/** The first step of an upgrade, or the wait for its backup. A slow drain must not bring that wait back, so the step ends it for good. */
export function afterBackup(s: Seen, step: Next): Next {
  if (!needsBackup(s)) return step;
  const { plane } = s;
  if (isFreshFor(plane, recordIn(s).last, s.now))
    return { ...step, annotations: { ...step.annotations, [BackupAnnotation.backedUpFor]: markOf(plane) } };
  return awaitBackup(s, `before the upgrade to ${plane.spec.version}`);
}

function awaitBackup(s: Seen, when: string): Next {
  const [{ plane }, { failure }, unread] = [s, recordIn(s), backupsUnread(s)];
  const trouble = unread
    ? ` BackupPolicies could not be read: ${unread}.`
    : failure && ` The last attempt failed: ${failure.cause.replace(/\.$/, '')}.`;
  const skip = `quorate backup skip -n ${argument(plane.metadata.namespace)} ${argument(plane.metadata.name)}`;
  const reason = `Waiting for a backup ${when}.${trouble ?? ''} To go on without one, run: ${skip}`;
  return wait('Backup', reason, { poll: true });
}
