import { setTimeout as sleep } from 'node:timers/promises';
import { BackupAnnotation, type LastBackup } from '../../api/backup.js';
import { causeOf } from '../../api/cause.js';
import type { ControlPlane } from '../../api/control-plane.js';
import { annotationOf, isDeleting, refOf } from '../../api/objects.js';
import type { Resource } from '../../api/resource.js';
import { bytesText } from '../../api/size.js';
import { attemptedFor, holdsData, refusalOf } from '../../backup/schedule.js';
import type { Kube } from '../../clients/kube/kube.js';
import { distroOf } from '../../control-plane/distros/distros.js';
import { backupRecordOf } from '../../control-plane/model/backup.js';
import { liveTask } from '../../control-plane/model/task.js';
import { readBackups } from '../../control-plane/read/backups.js';
import { findPlane } from '../fleet.js';
import { type KubeOptions, withManagementToChange } from '../management.js';
import { type OutputOptions, printAs } from '../output.js';
import { progressPrinter } from './progress.js';
import { noPolicy } from './target.js';

const POLL_MS = 500;
/** A change of leader or a restart of the store fails one or two. */
const ATTEMPTS = 3;

export function resourceOf(plane: ControlPlane): Resource<ControlPlane> {
  const resource = distroOf(plane)?.controlPlanes;
  if (!resource) throw new Error(`${plane.kind} is of no kind that Quorate knows`);
  return resource;
}

export async function createCommand(
  name: string,
  options: KubeOptions & OutputOptions & { timeout?: number },
): Promise<void> {
  await withManagementToChange(options, async ({ kube, namespace }) => {
    const plane = await findPlane(kube, namespace, name);
    const { policy, error } = await readBackups(kube, plane);
    if (!policy) throw error ? new Error(`BackupPolicies cannot be read: ${error}`) : noPolicy(plane);
    const refusal = refusalOf(plane) ?? (holdsData(plane) ? undefined : 'it is not initialised yet');
    if (refusal) throw new Error(`${plane.metadata.name} cannot be backed up: ${refusal}`);

    const annotations = { [BackupAnnotation.request]: new Date().toISOString() };
    const asked = await kube.patch(resourceOf(plane), refOf(plane), { metadata: { annotations } });
    const { id, takenAt, revision, bytes } = await backupFor(kube, asked, Date.now() + (options.timeout ?? Infinity));
    printAs(options, { id, takenAt, revision, bytes, verified: true }, () => [
      `Backup ${id} of ${plane.metadata.name} is verified: ${bytesText(bytes)} at revision ${revision}.`,
    ]);
  });
}

async function backupFor(kube: Kube, asked: ControlPlane, deadline: number): Promise<LastBackup> {
  const { name, uid } = asked.metadata;
  const show = progressPrinter();
  // A backup for somebody's later request serves this one too.
  const requests = new Set([annotationOf(asked, BackupAnnotation.request)]);
  let failures = 0;
  for (; Date.now() < deadline; await sleep(POLL_MS)) {
    const read = await kube.get(resourceOf(asked), asked.metadata).then(
      async (plane) => ({ plane, ...(plane && (await readBackups(kube, plane))) }),
      (error: unknown) => ({ error: causeOf(error) }),
    );
    if (read.error !== undefined || !('plane' in read)) {
      show(`The management cluster cannot be read: ${read.error}`);
      continue;
    }
    const { plane, policy, status } = read;
    if (!plane || plane.metadata.uid !== uid || isDeleting(plane)) throw new Error(`${name} was deleted`);
    if (!policy) throw noPolicy(plane);
    const request = annotationOf(plane, BackupAnnotation.request);
    if (request === undefined) throw new Error(`the request was withdrawn from ${name}`);
    requests.add(request);

    const { last, running, failure } = backupRecordOf(status, plane) ?? {};
    if (last && requests.has(last.request)) return last;
    const own = failure?.attempted === attemptedFor({ plane, policy }) ? failure : undefined;
    if (own && own.count >= ATTEMPTS)
      throw new Error(`${name} is not backed up, and Quorate keeps trying: ${own.cause}`);
    if (own && own.count !== failures) show(`Attempt ${own.count} failed: ${own.cause}`);
    failures = own?.count ?? 0;
    if (running) show(`${running.phase} ${running.id}`, running.percent);
    else if (!own)
      show(liveTask({ plane, now: Date.now() }) ? "Waiting for etcd's maintenance" : 'Waiting for a worker');
  }
  throw new Error(`${name} is not backed up yet. The request stands.`);
}
