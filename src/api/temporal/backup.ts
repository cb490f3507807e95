import type { EntityRef } from './messages.js';

export const BACKUP_WORKFLOW = 'backup';

/** One backup may take this long. */
export const BACKUP_TIMEOUT_MS = 2 * 3_600_000;

export interface BackupDecision {
  /** What is due, or what is waited for. */
  summary: string;
  due: boolean;
  /** A person or an upgrade waits for it. */
  urgent: boolean;
  recheckMs?: number;
}

export type BackupActivities = {
  /** Null once no policy selects the control plane. */
  observeBackup(ref: EntityRef): Promise<BackupDecision | null>;
  /** Acts only if a backup is due on fresh reads. `busy`: this worker has no room for another. */
  takeBackup(ref: EntityRef): Promise<'done' | 'superseded' | 'busy'>;
};
