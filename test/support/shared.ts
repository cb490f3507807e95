import { join } from 'node:path';

/** A folder beside the project with sample snapshots and upstream's CRDs. Tests that read it skip without it. */
export const SHARED = process.env.QUORATE_SHARED ?? join(import.meta.dirname, '../../../shared');
