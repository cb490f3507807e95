// How a control plane's backups stand, in the words of `status`, `explain` and a policy's conditions.

import {
  type BackupPolicy,
  type BackupRecord,
  type BackupStatus,
  backupPolicyOf,
  recoveryPointOf,
} from '../api/backup.js';
import type { ControlPlane } from '../api/control-plane.js';
import { clusterNameOf, isDeleting } from '../api/objects.js';
import { backupRecordOf } from '../control-plane/model/backup.js';
import { holdsData, refusalOf } from './schedule.js';

export interface BackupStanding {
  policy: string;
  /** The ID of the last backup that was verified. */
  last?: string;
  takenAt?: string;
  /** With continuous backup it is recorded once a minute, and the store has later changes. */
  recoveryPoint?: string;
  /** Why backups or changes are not being stored. */
  problem?: string;
  warning?: string;
}

export interface Covered {
  plane: ControlPlane;
  policy: BackupPolicy;
  record: BackupRecord;
}

/** Undefined unless a policy selects it, and it has data to back up. */
export function coverageOf(
  plane: ControlPlane,
  policies: BackupPolicy[],
  statusOf: (key: { namespace?: string; name: string }) => BackupStatus | undefined,
): Covered | undefined {
  const [policy, name] = [backupPolicyOf(policies, plane), clusterNameOf(plane)];
  if (!policy || !name || isDeleting(plane) || !holdsData(plane)) return undefined;
  return {
    plane,
    policy,
    record: backupRecordOf(statusOf({ namespace: plane.metadata.namespace, name }), plane) ?? {},
  };
}

/** A stream reports once a minute. One that no watcher runs reports no failure either. */
const CHAIN_SILENT_MS = 5 * 60_000;

export function standingOf({ plane, policy, record }: Covered, now = Date.now()): BackupStanding {
  const { last, failure, warning } = record;
  const recoveryPoint = recoveryPointOf(record);
  const isSilent = policy.spec.continuous && Date.parse(recoveryPoint ?? '') < now - CHAIN_SILENT_MS;
  const chainFailure =
    record.chainFailure ?? (isSilent ? `no watcher has reported any since ${recoveryPoint}` : undefined);
  const problem =
    refusalOf(plane) ??
    (failure && `the last backup failed: ${failure.cause}`) ??
    (chainFailure && `changes are not being stored: ${chainFailure}`);
  return { policy: policy.metadata.name, last: last?.id, takenAt: last?.takenAt, recoveryPoint, problem, warning };
}
