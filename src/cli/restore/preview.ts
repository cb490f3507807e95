import type { FileHandle } from 'node:fs/promises';
import { Namespaces } from '../../api/core.js';
import { Machines } from '../../api/machine.js';
import { Annotation, Label } from '../../api/names.js';
import { annotationOf } from '../../api/objects.js';
import type { RestoreSpec } from '../../api/restore.js';
import { listed } from '../../api/text.js';
import { catalogue, type Entry } from '../../backup/catalogue.js';
import { chooseBackup } from '../../backup/choose.js';
import { isSameCluster } from '../../backup/format.js';
import type { Repository } from '../../backup/repository.js';
import { clusterSecrets } from '../../backup/secrets.js';
import { openSpool } from '../../backup/spool.js';
import { ignoring, type Kube } from '../../clients/kube/kube.js';
import { quorateHasBegun } from '../../control-plane/handover/takeover.js';
import { hostOutage } from '../../control-plane/model/infrastructure.js';
import type { ControlPlaneState } from '../../control-plane/model/model.js';
import { isHandedOver, paused } from '../../control-plane/model/pause.js';
import { quorumOf } from '../../control-plane/model/restore.js';
import { KUBE_SYSTEM } from '../../control-plane/observe/identity.js';
import { isHandoverLost } from '../../control-plane/status/lost-handover.js';
import { buildDatabase, changesAfter, measure, originOf } from '../../restore/recovery-point.js';
import {
  cannotBegin,
  hasRoomForSeed,
  lacksConsent,
  misfit,
  type Origin,
  unrestorable,
} from '../../restore/refusals.js';
import { affectedWorkers, workersAmong } from '../../restore/workers.js';

export interface Choices {
  backup?: string;
  at?: number;
  withoutWebhook?: string[];
  fenceFirst?: boolean;
  withoutBackup?: boolean;
  evenWithQuorum?: boolean;
  dryRun?: boolean;
}

/** What a person agrees to. */
export interface Preview {
  cluster: string;
  recoveryPoint: { time?: string; revision: number; kubernetesVersion?: string };
  /** The snapshot is of a member that had lost its quorum. */
  minority?: true;
  quorum: ReturnType<typeof quorumOf>;
  /** Since when the cluster has not answered. */
  unreachableSince?: string;
  machines: { name: string; host?: string; down?: string }[];
  /** The fields in which the new Machines will differ from the old ones. */
  changedFields: string[];
  workers: { total: number; unknownToData: string[]; tooNew: string[] };
  /** Those that come back from the backup. */
  missingSecrets: string[];
  /** Why `--yes` is not enough. */
  needsConsent?: string;
  spec: RestoreSpec;
}

interface Sources {
  kube: Kube;
  s: ControlPlaneState;
  repository: Repository;
  policy: string;
  managementUid?: string;
  file?: FileHandle;
}

function refuse({ plane }: ControlPlaneState, refusal: string | undefined): void {
  if (refusal) throw new Error(`cannot restore ${plane.metadata.name}: ${refusal}`);
}

/** Resolves with the UID of the management cluster, where the person may read it. The worker checks that in any case. */
export async function checkPlane(kube: Kube, s: ControlPlaneState): Promise<string | undefined> {
  const uid = (await kube.get(Namespaces, KUBE_SYSTEM).catch(ignoring('Forbidden')))?.metadata.uid;
  const { plane } = s;
  refuse(s, unrestorable(s, uid) ?? paused(s)?.reason);
  if (!isHandedOver(plane) && (!quorateHasBegun(plane) || isHandoverLost(plane)))
    refuse(s, `Quorate does not run it. To hand it over as it is, annotate it with ${Annotation.paused}=quorate`);
  return uid;
}

export async function previewOf(sources: Sources, choices: Choices): Promise<Preview> {
  const { kube, s, policy, managementUid } = sources;
  const { namespace, name, uid = '' } = s.plane.metadata;
  const { cluster } = sources.repository.origin;
  const base: RestoreSpec = {
    controlPlane: { name, uid },
    destroyMachines: s.replicas.map((replica) => replica.name),
    policy,
    evenWithQuorum: choices.evenWithQuorum,
    backUpFirst: choices.withoutBackup ? false : quorumOf(s) === 'held' || undefined,
    fenceFirst: choices.fenceFirst,
    withoutWebhooks: choices.withoutWebhook,
  };
  // A dry run shows what the flag would be needed for.
  const fenceFirst = choices.fenceFirst || (choices.dryRun && !hasRoomForSeed(s)) || undefined;
  refuse(s, cannotBegin(s, { ...base, fenceFirst }));
  const { secrets, missing } = await clusterSecrets(kube, s.plane);
  const { spec, origin, time, revision, minority } = await pointOf(sources, { ...base, fenceFirst }, choices, (found) =>
    refuse(s, misfit(s, found, secrets, managementUid)),
  );
  if (spec.upload && missing[0]) refuse(s, `Secret ${listed(missing)} is missing, and a file does not hold it`);
  const workers = workersAmong(await kube.list(Machines, { namespace, labels: { [Label.clusterName]: cluster } }));
  const recoveryPoint = { time, revision, kubernetesVersion: origin.kubernetesVersion };
  return {
    cluster,
    recoveryPoint,
    minority,
    quorum: quorumOf(s),
    unreachableSince: s.workload.known ? undefined : annotationOf(s.plane, Annotation.unreachableSince),
    machines: s.replicas.map((one) => ({
      name: one.name,
      host: one.machine.spec.providerID,
      down: hostOutage(s, one),
    })),
    changedFields: [...new Set(s.active.flatMap((replica) => s.upToDate.get(replica)?.changed ?? []))],
    workers: { total: workers.length, ...affectedWorkers(workers, recoveryPoint) },
    missingSecrets: missing,
    needsConsent: lacksConsent(s, spec),
    spec,
  };
}

/** An empty cluster that was made by mistake, after the loss of a management cluster, has the newest backups. */
function ambiguity(entries: Entry[]): string | undefined {
  const newest = new Map(entries.map(({ timeline, id }) => [timeline.split('.')[0], id]));
  const choices = [...newest].map(([uid, id]) => `${id} (kube-system ${uid})`);
  if (choices.length < 2) return undefined;
  return `the store has backups of ${choices.length} clusters of this name. Choose with --backup, and add --at for its changes. The newest of each: ${listed(choices)}`;
}

/** A backup is built here only in a dry run. The worker, which is nearer to the store, builds it before anything changes. */
async function pointOf(
  { s, repository, file }: Sources,
  base: RestoreSpec,
  choices: Choices,
  check: (origin: Origin) => void,
): Promise<{ spec: RestoreSpec; origin: Origin; time?: string; revision: number; minority?: true }> {
  let spec: RestoreSpec;
  let minority: true | undefined;
  if (file) spec = { ...base, upload: await measure(file) };
  else {
    const uid = annotationOf(s.plane, Annotation.clusterUid);
    const all = await catalogue(repository);
    const own = all.filter(({ timeline }) => uid && isSameCluster(timeline, uid));
    if (!uid && !choices.backup) refuse(s, ambiguity(all));
    const backup = chooseBackup(repository.origin.cluster, own[0] && !choices.backup ? own : all, choices);
    const origin = originOf(backup);
    check(origin);
    minority = backup.reason === 'QuorumLost' || undefined;
    const at = choices.at === undefined ? undefined : new Date(choices.at).toISOString();
    spec = { ...base, backup: backup.id, at, withChanges: (!choices.backup && !at) || undefined };
    if (!choices.dryRun) {
      const { until, revision } = await changesAfter(repository, backup, spec);
      return { spec, origin, time: until, revision, minority };
    }
  }
  const target = await openSpool();
  try {
    const built = await buildDatabase(repository, spec, target, { local: file, signal: new AbortController().signal });
    check(built);
    return { spec, origin: built, time: built.time, revision: built.revision, minority };
  } finally {
    await target.close();
  }
}
