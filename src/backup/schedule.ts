// When a cluster's next backup is due, and why. Pure.

import { createHash } from 'node:crypto';
import {
  BACKUP_WAIT,
  BackupAnnotation,
  type BackupPolicy,
  type BackupReason,
  type BackupStatus,
  type LastBackup,
} from '../api/backup.js';
import type { ControlPlane } from '../api/control-plane.js';
import { durationMs } from '../api/duration.js';
import { Annotation } from '../api/names.js';
import { annotationOf, hasAnnotation } from '../api/objects.js';
import { distroOf } from '../control-plane/distros/distros.js';
import { isFreshFor } from '../control-plane/model/backup.js';
import { waitOrBlock } from '../objects/conditions.js';
import { withPrefix } from '../objects/versions.js';

const RETRY_MS = { first: 5_000, most: 5 * 60_000 };
/** The first snapshot waits this long for its chain of changes to begin. */
const CHAIN_START_MS = 15_000;
/** A chain that keeps breaking causes no more snapshots than this allows. */
const AFTER_GAP_MS = 30_000;

export interface Subject {
  plane: ControlPlane;
  policy: BackupPolicy;
  status: BackupStatus;
  /** The digest of the store and the key that its Secrets give now, if they can be read. */
  destination?: string;
}

export interface Due {
  reason: BackupReason;
  at: number;
}

export function refusalOf(plane: ControlPlane): string | undefined {
  const spec = distroOf(plane)?.resolveSpec(plane);
  if (spec?.externalEtcd) return 'it has external etcd, which Quorate does not back up';
  const hasCa = spec?.secrets.some(({ purpose }) => purpose === 'etcd');
  return hasCa ? undefined : 'it is a legacy RKE2 cluster, whose etcd CA is not in the management cluster';
}

export function holdsData(plane: ControlPlane): boolean {
  return hasAnnotation(plane, Annotation.initialized) || plane.status?.initialization?.controlPlaneInitialized === true;
}

export function periodOf({ spec }: BackupPolicy): number {
  return durationMs(spec.schedule.every) as number;
}

export function runningVersion({ spec, status }: ControlPlane): string {
  return withPrefix(status?.version ?? spec.version);
}

export function awaitsBackup(plane: ControlPlane): boolean {
  const waiting = waitOrBlock(plane);
  return waiting?.status === 'True' && waiting.reason === BACKUP_WAIT;
}

/** What a failed attempt was made for. Once that changes, the next one does not wait. */
export function attemptedFor({ plane, policy }: Pick<Subject, 'plane' | 'policy'>): string {
  const { uid, generation } = policy.metadata;
  const parts = [uid, generation, plane.spec.version, annotationOf(plane, BackupAnnotation.request)];
  return createHash('sha256').update(parts.join('\n')).digest('hex').slice(0, 16);
}

export function nextBackup(subject: Subject, now: number): Due {
  const { reason, at } = wanted(subject, now);
  const { policy, status } = subject;
  const { failure, chain, chainFailure } = status.status ?? {};
  const waits = [at];
  // A time from a clock that was ahead would stop all backups until then.
  if (failure?.attempted === attemptedFor(subject) && Date.parse(failure.at) < now + RETRY_MS.first)
    waits.push(Date.parse(failure.at) + Math.min(RETRY_MS.first * 2 ** (failure.count - 1), RETRY_MS.most));
  if (policy.spec.continuous && !chain && !chainFailure) {
    const createdAt = Date.parse(status.metadata.creationTimestamp ?? '');
    if (createdAt < now + CHAIN_START_MS) waits.push(createdAt + CHAIN_START_MS);
  }
  return { reason, at: Math.max(...waits) };
}

/** Some Machine is still to get a new version. A kubelet may report another than its Machine has, so `status.version` cannot end that. */
export function isUpgrading(plane: ControlPlane, last: LastBackup | undefined): boolean {
  const { metadata, spec, status } = plane;
  const specified = withPrefix(spec.version);
  if (awaitsBackup(plane)) return true;
  if (last?.specVersion !== specified) return runningVersion(plane) !== specified;
  const isRolledOut =
    status?.observedGeneration === metadata.generation && status?.upToDateReplicas === status?.replicas;
  return Boolean(last.upgrading) && !isRolledOut;
}

function wanted({ plane, policy, status, destination }: Subject, now: number): Due {
  const { last, chain } = status.status ?? {};
  const request = annotationOf(plane, BackupAnnotation.request);
  const atOnce = (reason: BackupReason): Due => ({ reason, at: now });

  if (request !== undefined && request !== last?.request) return atOnce('Requested');
  if (awaitsBackup(plane) && !isFreshFor(plane, last, now)) return atOnce('BeforeUpgrade');
  if (!last) return atOnce('Scheduled');
  const [isNewVersion, upgrading] = [last.specVersion !== withPrefix(plane.spec.version), isUpgrading(plane, last)];
  // Upstream's controller waits for nothing, but its first new Machine takes minutes.
  if (isNewVersion && upgrading) return atOnce('BeforeUpgrade');
  if ((isNewVersion || last.upgrading) && !upgrading) return atOnce('AfterUpgrade');
  if (last.destination !== destination) return atOnce('Scheduled');

  const period = periodOf(policy);
  const takenAt = Date.parse(last.takenAt);
  // A clock that was far ahead must not put the next one off.
  if (takenAt > now + period) return atOnce('Scheduled');
  if (policy.spec.continuous && chain && chain.id !== last.knownChain)
    return { reason: 'Gap', at: Date.parse(last.verifiedAt) + AFTER_GAP_MS };
  const { namespace, name } = status.metadata;
  const offset = createHash('sha256').update(`${namespace}/${name}`).digest().readUIntBE(0, 6) % period;
  return { reason: 'Scheduled', at: (Math.floor((takenAt - offset) / period) + 1) * period + offset };
}
