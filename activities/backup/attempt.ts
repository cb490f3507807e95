import { BackupAnnotation, type BackupReason, type BackupRecord, type LastBackup } from '../../src/api/backup.js';
import { causeOf } from '../../src/api/cause.js';
import { annotationOf, refOf } from '../../src/api/objects.js';
import { restoreClaimOf } from '../../src/api/restore.js';
import { bytesText } from '../../src/api/size.js';
import { BACKUP_TIMEOUT_MS } from '../../src/api/temporal/backup.js';
import { listed } from '../../src/api/text.js';
import { timelinesIn } from '../../src/backup/catalogue.js';
import { idAt, type Manifest } from '../../src/backup/format.js';
import { clearUnfinished, prune } from '../../src/backup/prune.js';
import { writeRecord } from '../../src/backup/record.js';
import { type Destination, destinationOf, Repository } from '../../src/backup/repository.js';
import { attemptedFor, isUpgrading, runningVersion, type Subject } from '../../src/backup/schedule.js';
import { clusterSecrets } from '../../src/backup/secrets.js';
import { openSource, type Source } from '../../src/backup/source.js';
import { takeBackup } from '../../src/backup/take.js';
import { ignoring } from '../../src/clients/kube/kube.js';
import { withPrefix } from '../../src/objects/versions.js';
import { clearLeftovers } from '../../src/restore/staging.js';
import { Refusal } from '../failure.js';
import type { Ports } from '../ports.js';
import { Claim } from './claim.js';
import { beginSnapshot } from './snapshot-turn.js';
import { readSubject } from './subject.js';

/** What is left after that goes with the next attempt. */
const CLEAN_UP_MS = 10_000;

/** Also leaves an Event. */
export function failureOf(ports: Ports, subject: Subject, cause: string): BackupRecord['failure'] {
  const [attempted, earlier] = [attemptedFor(subject), subject.status.status?.failure];
  ports.announce?.(subject.plane, {
    type: 'Warning',
    reason: 'BackupFailed',
    message: `A backup failed: ${cause}`,
    identity: cause,
  });
  const count = earlier?.attempted === attempted ? earlier.count + 1 : 1;
  return { at: new Date(ports.now()).toISOString(), cause, count, attempted };
}

/** Claims one backup on the version of its BackupStatus, takes it, records how it has ended, and prunes. `given` is a member without quorum. */
export async function attemptBackup(
  ports: Ports,
  subject: Subject,
  reason: BackupReason,
  given?: Source,
): Promise<'done' | 'superseded'> {
  const { management, now } = ports;
  const { plane, policy, status } = subject;
  const running = { id: idAt(now()), reason, phase: 'Prepare', heartbeatAt: new Date(now()).toISOString() } as const;
  if (!(await writeRecord(management, status, { running }).catch(ignoring('Conflict')))) return 'superseded';
  const claim = new Claim(ports, status, running);
  const { signal, release } = attemptSignal(claim.signal, ports.cancellation?.());
  let repository: Repository | undefined;
  try {
    const destination = await destinationOf(management, policy);
    repository = new Repository(destination, status.metadata.name, signal);
    const made = await backUp(ports, subject, { ...running, destination, repository, signal, claim, given });
    if (!made) {
      await claim.end();
      return 'superseded';
    }
    claim.progress('Prune');
    const last = lastOf(subject, repository.digest, made.manifest);
    await claim.write(() => ({ last, failure: null }));
    ports.announce?.(plane, { reason: 'BackedUp', message: announcementOf(made.manifest) });

    const pruned = await pruneAfter(ports, subject, repository, made.manifest).catch(
      (error: unknown) => `Old backups were not pruned: ${causeOf(error)}`,
    );
    const warning = [made.warning, pruned].filter(Boolean).join(' ') || undefined;
    if (warning)
      ports.announce?.(plane, { type: 'Warning', reason: 'BackupWarning', message: warning, identity: warning });
    await claim.end(() => ({ warning: warning ?? null }));
    return 'done';
  } catch (error) {
    const cause = causeOf(signal.aborted ? signal.reason : error);
    await claim.end(({ last }) => (last?.id === running.id ? {} : { failure: failureOf(ports, subject, cause) }));
    throw new Refusal(cause);
  } finally {
    release();
    repository?.close();
  }
}

function attemptSignal(lost: AbortSignal, cancelled?: AbortSignal): { signal: AbortSignal; release(): void } {
  const attempt = new AbortController();
  const abort = (cause: string) => (): void => attempt.abort(new Error(cause));
  const timer = setTimeout(abort(`it took over ${BACKUP_TIMEOUT_MS / 3_600_000} h`), BACKUP_TIMEOUT_MS);
  const onCancel = abort('it was cancelled, or its worker was stopped');
  lost.addEventListener('abort', () => attempt.abort(lost.reason));
  // A worker that renews itself takes no repair until its activities have ended.
  if (cancelled?.aborted) onCancel();
  else cancelled?.addEventListener('abort', onCancel);
  return { signal: attempt.signal, release: () => clearTimeout(timer) };
}

interface Attempt extends Pick<Manifest, 'id' | 'reason'> {
  destination: Destination;
  repository: Repository;
  signal: AbortSignal;
  claim: Claim;
  given?: Source;
}

/** Undefined when it may no longer take its snapshot. */
async function backUp(
  ports: Ports,
  { plane, status }: Subject,
  { id, reason, destination, repository, signal, claim, given }: Attempt,
): Promise<{ manifest: Manifest; warning?: string } | undefined> {
  // A store that is down costs the cluster no snapshot.
  await timelinesIn(repository);
  const { secrets, missing } = await clusterSecrets(ports.management, plane);
  const source = given ?? (await openSource(ports, plane, signal));
  const own = { id, timeline: source.timeline };
  const { kind, metadata, spec } = plane;
  const controlPlane = { kind, name: metadata.name, infrastructureRef: spec.machineTemplate.spec.infrastructureRef };
  const order = {
    id,
    reason,
    controlPlane,
    kubernetesVersion: runningVersion(plane),
    secrets,
    chain: status.status?.chain,
  };
  const lack =
    missing[0] && `Backup ${id} lacks the Secret ${listed(missing)}, which is missing and which a restore needs.`;
  try {
    // A store that lets nothing be deleted still takes backups.
    const warning = await clearUnfinished(repository, own).then(
      () => undefined,
      (error: unknown) => `What failed backups have left was not removed: ${causeOf(error)}`,
    );
    // Defragmentations wait from here on, so the store is asked nothing more until the snapshot has been read.
    if (!(await beginSnapshot(ports, plane, claim))) return undefined;
    return { manifest: await takeBackup(repository, source, order, signal, claim.progress), warning: lack ?? warning };
  } catch (error) {
    const cleaner = new Repository(destination, status.metadata.name, AbortSignal.timeout(CLEAN_UP_MS));
    await clearUnfinished(cleaner, own).catch(() => {});
    cleaner.close();
    throw error;
  } finally {
    source.etcd.close();
  }
}

/** Under the policy as it is now, and not at all once the policy or the cluster has been deleted. */
async function pruneAfter(
  ports: Ports,
  subject: Subject,
  repository: Repository,
  made: Manifest,
): Promise<string | undefined> {
  const present = await readSubject(ports.management, refOf(subject.plane));
  // A restore may name any backup, and any of its changes.
  const mayRestore = made.reason === 'QuorumLost' || (present && restoreClaimOf(present.plane));
  if (present?.destination !== repository.digest || mayRestore) return undefined;
  await clearLeftovers(repository);
  return prune(repository, made, present.policy.spec.retention, present.status.status?.chain?.id);
}

function lastOf({ plane, status }: Subject, destination: string, manifest: Manifest): LastBackup {
  const { id, reason, takenAt, verifiedAt, revision, chain, snapshot } = manifest;
  const own = { id, reason, takenAt, verifiedAt, revision, destination, chain, bytes: snapshot.bytes };
  // A minority's view serves no request, and whatever was due stays so.
  if (reason === 'QuorumLost') return { specVersion: runningVersion(plane), ...status.status?.last, ...own };
  return {
    ...own,
    specVersion: withPrefix(plane.spec.version),
    upgrading: isUpgrading(plane, status.status?.last) || undefined,
    knownChain: status.status?.chain?.id,
    request: annotationOf(plane, BackupAnnotation.request),
  };
}

function announcementOf({ id, reason, revision, snapshot }: Manifest): string {
  return `Backup ${id} (${reason}) is verified: ${bytesText(snapshot.bytes)} at revision ${revision}.`;
}
