// What the size of a member's database calls for. The planner and the watcher's probe both go by this.

import type { DatabaseSize } from '../../api/etcd.js';
import { bytesText } from '../../api/size.js';

const MEBIBYTE = 2 ** 20;

/** Of the quota: where the warning begins, and below which NOSPACE may be disarmed. */
export const PERCENT = { nearlyFull: 80, disarm: 90 };

/** OpenShift's thresholds. A smaller database is not worth a pause, unless its quota is small too. */
const FRAGMENTED = { leastBytes: 100 * MEBIBYTE, unused: 0.45 };
/** Of the quota. In a database that is nearly full, less is worth having back. */
const WORTH_FREEING = 0.2;
/** Of the quota. A file that has just been defragmented has fewer free pages than this. */
const SLACK = 0.01;

export function isNearlyFull({ dbSize = 0, dbSizeQuota = Infinity }: DatabaseSize): boolean {
  return dbSize >= (dbSizeQuota * PERCENT.nearlyFull) / 100;
}

/** A defragmentation would pay. */
export function isFragmented(size: DatabaseSize): boolean {
  const { dbSize = 0, dbSizeInUse = dbSize, dbSizeQuota = Infinity } = size;
  const unused = dbSize - dbSizeInUse;
  if (isNearlyFull(size) && unused >= dbSizeQuota * WORTH_FREEING) return true;
  return dbSize >= Math.min(FRAGMENTED.leastBytes, dbSizeQuota / 2) && unused >= dbSize * FRAGMENTED.unused;
}

/** False where the size or the quota is unknown. */
export function hasRoom({ dbSize = Infinity, dbSizeQuota = 0 }: DatabaseSize): boolean {
  return dbSize < (dbSizeQuota * PERCENT.disarm) / 100;
}

/** It would have room without its free pages. */
export function canMakeRoom({ dbSize = 0, dbSizeInUse = dbSize, dbSizeQuota = 0 }: DatabaseSize): boolean {
  return hasRoom({ dbSize: dbSizeInUse, dbSizeQuota }) && dbSize - dbSizeInUse >= dbSizeQuota * SLACK;
}

/** Such as "31.0 MiB of 40.0 MiB (77%), 12.2 MiB in use". It keeps changing, so it must not go into a condition. */
export function sizeSentence({ dbSize, dbSizeInUse, dbSizeQuota }: DatabaseSize): string | undefined {
  if (dbSize === undefined) return undefined;
  const share = dbSizeQuota ? ` of ${bytesText(dbSizeQuota)} (${Math.floor((100 * dbSize) / dbSizeQuota)}%)` : '';
  return `${bytesText(dbSize)}${share}${dbSizeInUse === undefined ? '' : `, ${bytesText(dbSizeInUse)} in use`}`;
}
