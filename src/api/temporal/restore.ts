import type { EntityRef } from './messages.js';

export const RESTORE_WORKFLOW = 'restore';

/** One download, build and upload may take this long. */
export const BUILD_TIMEOUT_MS = 2 * 3_600_000;

export interface RestoreProgress {
  /** The phase, and what it does or waits for. */
  summary: string;
  /** Without it, the restore waits. */
  next?: 'advance' | 'build';
  recheckMs?: number;
}

export type RestoreActivities = {
  /** Takes the step that is due on fresh reads. Null once nothing is left to do. */
  advanceRestore(ref: EntityRef): Promise<RestoreProgress | null>;
  buildRestore(ref: EntityRef): Promise<void>;
};
