// From the built database to a seed that serves it.

import { type Cluster, endpointOf } from '../../src/api/cluster.js';
import { type Secret, Secrets } from '../../src/api/core.js';
import { Machines } from '../../src/api/machine.js';
import { Annotation, Label } from '../../src/api/names.js';
import { asOwner } from '../../src/api/objects.js';
import { type ClusterRestore, type RecoveryPoint, type Seed, SeedStage } from '../../src/api/restore.js';
import { ignoring } from '../../src/clients/kube/kube.js';
import { secretData } from '../../src/clients/kube/secret-data.js';
import { liveIntent } from '../../src/control-plane/machines/intent.js';
import { hasCaBundle } from '../../src/control-plane/model/ca.js';
import { isHostOff } from '../../src/control-plane/model/infrastructure.js';
import { joinStage } from '../../src/control-plane/model/join.js';
import type { Replica } from '../../src/control-plane/model/model.js';
import { paused } from '../../src/control-plane/model/pause.js';
import { quorumOf, seedOf, seedStageOf } from '../../src/control-plane/model/restore.js';
import { awaitFence } from '../../src/control-plane/operations/restore/fence.js';
import { timestamp } from '../../src/objects/conditions.js';
import { kubectlDelete } from '../../src/objects/step.js';
import { lacksConsent, versionMisfit } from '../../src/restore/refusals.js';
import { seedFiles } from '../../src/restore/seed-files.js';
import { URL_LIFE_MS } from '../../src/restore/staging.js';
import { assertFresh } from '../control-plane/context.js';
import type { Ports } from '../ports.js';
import { backUpFirst } from './backup-first.js';
import { annotatePlane, failed, type Outcome, type RestoreContext } from './context.js';

/** The last one is kept for its boot log. */
const MAX_SEEDS = 3;
/** A seed that waits reports each second. */
const PING = { attempts: 10, pauseMs: 500 };
const SILENT_MS = 5 * 60_000;
/** Its URLs have to outlast the fence. */
const STAGED_FOR_MS = URL_LIFE_MS - 3_600_000;

const WEBHOOKS = 'If a restored webhook refuses its Node or its mirror pods, delete that webhook configuration';

const FAILURES: Record<string, string> = {
  'failed: download': 'its host could not download the data',
  'failed: checksum': 'the data on its host does not match its checksum, or does not fit its disk',
  'failed: disk': "etcd's data folder on its host is in use, or cannot be written",
  'failed: init': 'kubeadm init failed',
};

function pointOf({ restore }: RestoreContext): RecoveryPoint {
  const point = restore.status?.recoveryPoint;
  if (!point) throw new Error('the restore has no recovery point');
  return point;
}

/** From here on the control plane stands for the restored cluster, also in a management cluster that never knew it. */
export async function afterBuild(context: RestoreContext): Promise<Outcome> {
  const { clusterUid } = pointOf(context);
  await annotatePlane(context, { [Annotation.initialized]: 'true', [Annotation.clusterUid]: clusterUid });
  return { phase: 'Seed', message: 'Making the seed.' };
}

export async function awaitSeed(context: RestoreContext): Promise<Outcome> {
  const { restore, plan } = context;
  const { seed: staged, fencedAt } = restore.status ?? {};
  if (restore.spec.fenceFirst && !fencedAt) return beginFence(context);
  const seed = seedOf(plan.state);
  if (!staged || (!seed && (staged.stamp !== plan.state.stamp || isExpired(context, staged))))
    return stageSeed(context);
  // A report without a seed is an earlier one's, and would be taken for the next one's.
  if (!seed && (await (await context.store()).report(staged.serial)))
    return replaceSeed(context, undefined, 'it was deleted');
  if (!seed) return { message: 'Waiting for the seed to be created.' };
  const failure = await failureOf(context, seed, staged);
  if (failure) return replaceSeed(context, seed, failure);
  const isReady = (await (await context.store()).report(staged.serial)) === 'ready';
  if (restore.status?.seedSilentSince) return isReady ? BACK : silence(context, seed);
  if (!isReady)
    return {
      message: `Waiting for the seed ${seed.name} to download the data: ${joinStage(plan.state, seed)}. Its host needs curl, openssl and a route to the store. ${giveUpOn(seed)}`,
    };
  return fencedAt ? { phase: 'Fence', message: `The seed ${seed.name} holds the data.` } : beginFence(context, staged);
}

/** The point of no return. */
async function beginFence(before: RestoreContext, staged?: Seed): Promise<Outcome> {
  const seed = seedOf(before.plan.state);
  if (staged && seed && !(await answersNow(before, staged))) return silence(before, seed);
  const context = { ...before, ...(await before.askCluster()) };
  const { restore, plan, ports } = context;
  const s = plan.state;
  if (context.plan === before.plan || paused(s) || (staged && !seedOf(s)))
    return { message: 'Waiting to read the cluster again. No old host is destroyed meanwhile.' };
  const refusal = lacksConsent(s, restore.spec) ?? versionMisfit(s, pointOf(context).kubernetesVersion);
  if (refusal) return failed(refusal);
  const { hadQuorum, backupBefore } = restore.status ?? {};
  // The consent was for a cluster that seemed lost.
  if (quorumOf(s) === 'held' && !hadQuorum)
    return failed('the cluster has its quorum back. To destroy its hosts all the same, run quorate restore again');
  // Whatever the last read has found, since one that fails is no reason to go without.
  if (hadQuorum && restore.spec.backUpFirst !== false && !backupBefore) return backUpFirst(context);
  assertFresh(context);
  return { phase: 'Fence', fencedAt: timestamp(ports.now()), message: 'Destroying the old hosts.' };
}

const BACK: Outcome = { seedSilentSince: undefined, message: 'The seed reports again.' };

/** As after a reboot, which its script does not outlast. */
function silence({ restore, ports }: RestoreContext, seed: Replica): Outcome {
  const seedSilentSince = restore.status?.seedSilentSince ?? timestamp(ports.now());
  return { seedSilentSince, message: `Waiting for the seed ${seed.name} to report again. ${giveUpOn(seed)}` };
}

/** A host that said `ready` may have died since. */
async function answersNow({ store, ports }: RestoreContext, { serial }: Seed): Promise<boolean> {
  const staging = await store();
  await staging.clearReport(serial);
  for (let attempt = 0; attempt < PING.attempts; attempt++) {
    await ports.sleep(PING.pauseMs);
    if ((await staging.report(serial)) === 'ready') return true;
  }
  return false;
}

export async function awaitOldHosts(context: RestoreContext): Promise<Outcome> {
  const { plan, ports, restore } = context;
  const s = plan.state;
  const waiting = awaitFence(s);
  if (waiting) return { message: waiting.reason };
  // A creation that was given up may still land.
  if (liveIntent(s)) return { message: 'Waiting for an earlier step to end.' };
  const [seed, staged] = [seedOf(s), restore.status?.seed];
  if (!staged) return { phase: 'Seed', message: 'Every old host is gone. Making the seed.' };
  if (!seed) return replaceSeed(context, undefined, 'it was deleted');
  const failure = await failureOf(context, seed, staged);
  if (failure) return replaceSeed(context, seed, failure);
  if (await ports.workloads.answers(endpointOf(s.cluster as Cluster) ?? ''))
    return {
      message: 'A Kubernetes API still answers at the endpoint. Find its host, and switch it off for good.',
      blocked: true,
    };
  if (!seedStageOf(seed) && !(await answersNow(context, staged))) return silence(context, seed);
  if (restore.status?.seedSilentSince) return BACK;
  assertFresh(context);
  await markSeed(context, seed, SeedStage.started);
  return { phase: 'Init', message: `Every old host is gone. The seed ${seed.name} runs kubeadm init.` };
}

export async function awaitInit(context: RestoreContext): Promise<Outcome> {
  const { plan, restore } = context;
  const s = plan.state;
  const [seed, staged] = [seedOf(s), restore.status?.seed as Seed];
  if (!seed || seedStageOf(seed) !== SeedStage.started) return replaceSeed(context, undefined, 'it was deleted');
  // kubeadm marks its Node last.
  const isUp = s.workload.known && seed.member?.health === 'healthy' && seed.node && isMarked(seed);
  if (isUp) return { phase: 'Confirm', message: `The seed ${seed.name} serves. Checking its data.` };
  const failure = await failureOf(context, seed, staged);
  if (failure) return replaceSeed(context, seed, failure);
  const waiting = awaitFence(s);
  if (waiting) return { message: waiting.reason };
  assertFresh(context);
  await (await context.store()).start(pointOf(context), staged.serial);
  if (s.otherCluster)
    return { message: `The cluster at the endpoint is not the restored one. ${giveUpOn(seed)}`, blocked: true };
  const stage = s.workload.known ? `${joinStage(s, seed)}. ${WEBHOOKS}` : 'its API server does not answer yet';
  return { message: `Waiting for kubeadm init on ${seed.name}: ${stage}. ${giveUpOn(seed)}` };
}

/** A script that has died, or that has no route to the store, reports no failure. */
function giveUpOn({ machine }: Replica): string {
  return `If it never ends, read its boot log and run: ${kubectlDelete(machine)}`;
}

function isMarked({ node }: Replica): boolean {
  return node?.metadata.labels?.[Label.controlPlaneNode] !== undefined;
}

/** Conditional on the Machine as it was read, so a seed is either started or deleted as a spare. */
export async function markSeed({ ports }: RestoreContext, { machine }: Replica, stage: string): Promise<void> {
  await ports.management.patch(Machines, machine.metadata, {
    metadata: { annotations: { [Annotation.seedStage]: stage } },
  });
}

function isExpired({ ports }: RestoreContext, { stagedAt }: Seed): boolean {
  return ports.now() > Date.parse(stagedAt) + STAGED_FOR_MS;
}

async function failureOf(context: RestoreContext, seed: Replica, staged: Seed): Promise<string | undefined> {
  const report = await (await context.store()).report(staged.serial);
  if (report && report !== 'ready') return FAILURES[report];
  // A provider may call a host not ready for as long as its boot data runs.
  if (isHostOff(context.plan.state, seed)) return 'its host is off';
  // One that may have started needs no URL any more, and may hold writes.
  if (context.restore.status?.phase === 'Init') return undefined;
  const silentMs = context.ports.now() - Date.parse(context.restore.status?.seedSilentSince ?? '');
  if (!report && silentMs > SILENT_MS) return 'it has stopped reporting';
  return isExpired(context, staged) ? 'its URLs have expired' : undefined;
}

export async function replaceSeed(context: RestoreContext, seed: Replica | undefined, why: string): Promise<Outcome> {
  const { seed: staged, notes = [] } = context.restore.status ?? {};
  const failures = (staged?.failures ?? 0) + 1;
  const note = `The seed ${seed ? `${seed.name} ` : ''}failed: ${why}.`;
  if (seed && failures >= MAX_SEEDS)
    return { message: `${note} Read its boot log. To try another, run: ${kubectlDelete(seed.machine)}`, blocked: true };
  const outcome = await stageSeed(context, failures);
  return outcome.seed
    ? { ...outcome, message: `${note} Making another.`, notes: [...notes, note].slice(-MAX_SEEDS) }
    : outcome;
}

/** With those of steps that were never recorded. */
export async function deleteSeedSecrets({ management }: Ports, { metadata }: ClusterRestore): Promise<void> {
  const selection = { namespace: metadata.namespace, labels: { [Label.seedOf]: metadata.uid ?? '' } };
  for (const secret of await management.list(Secrets, selection)) await management.delete(Secrets, secret.metadata);
}

async function stageSeed(context: RestoreContext, failures?: number): Promise<Outcome> {
  const { ports, restore, plane, plan } = context;
  const { id, seed: earlier, fencedAt } = restore.status ?? {};
  const { stamp, cluster, distro } = plan.state;
  const refusal = versionMisfit(plan.state, pointOf(context).kubernetesVersion);
  if (refusal) return fencedAt ? { message: `No seed is made: ${refusal}.`, blocked: true } : failed(refusal);
  const serial = (earlier?.serial ?? 0) + 1;
  const delivery = await (await context.store()).delivery(pointOf(context), serial);
  const { namespace, uid = '' } = restore.metadata;
  const name = `restore-${id}-${pointOf(context).build.slice(0, 4)}-${serial}-${plane.metadata.generation}`;
  const secret: Secret = {
    apiVersion: Secrets.apiVersion,
    kind: Secrets.kind,
    metadata: { namespace, name, labels: { [Label.seedOf]: uid }, ownerReferences: [asOwner(restore)] },
    data: secretData(seedFiles(distro.resolveSpec(plane), cluster as Cluster, delivery, hasCaBundle(plan.state))),
  };
  assertFresh(context);
  // The earlier Secret stays, since the record goes on naming it if this step is lost.
  await ports.management.create(Secrets, secret).catch(ignoring('AlreadyExists'));
  const stagedAt = timestamp(ports.now());
  return {
    phase: 'Seed',
    message: 'Waiting for the seed to be created.',
    seedSilentSince: undefined,
    seed: { serial, secretName: name, stamp, stagedAt, failures: failures ?? earlier?.failures ?? 0 },
  };
}
