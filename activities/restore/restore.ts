import { causeOf } from '../../src/api/cause.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { Annotation } from '../../src/api/names.js';
import { annotationOf, isDeleting } from '../../src/api/objects.js';
import {
  type ClusterRestore,
  ClusterRestores,
  hasEnded,
  RESTORE_FINALIZER,
  type RestorePhase,
  restoreClaimOf,
} from '../../src/api/restore.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import type { RestoreActivities, RestoreProgress } from '../../src/api/temporal/restore.js';
import { ignoring, KubeError } from '../../src/clients/kube/kube.js';
import type { ControlPlaneState, Replica, Settings } from '../../src/control-plane/model/model.js';
import { paused } from '../../src/control-plane/model/pause.js';
import { restoreOf } from '../../src/control-plane/model/restore.js';
import { readAndPlan } from '../control-plane/context.js';
import type { Ports } from '../ports.js';
import { build } from './build.js';
import { check } from './check.js';
import {
  annotatePlane,
  claimFor,
  failed,
  idOf,
  type OpenStore,
  type Outcome,
  openStaging,
  type RestoreContext,
  record,
  type Store,
} from './context.js';
import { confirm, grow } from './grow.js';
import { afterBuild, awaitInit, awaitOldHosts, awaitSeed, deleteSeedSecrets } from './seed.js';

/** A phase is polled at a share of its age, since neither the store nor etcd is watched. */
const POLL_MS = { least: 1_000, most: 30_000, share: 1 / 30 };
/** A store that is gone must not keep the object for ever. What is left there is encrypted. */
const CLEAN_UP_MS = 10 * 60_000;

const HANDOVER_LOST = `Quorate no longer runs the control plane. Annotate it with ${Annotation.paused}=quorate again.`;

const PHASES: Partial<Record<RestorePhase, (context: RestoreContext) => Promise<Outcome>>> = {
  Check: check,
  Build: afterBuild,
  Seed: awaitSeed,
  Fence: awaitOldHosts,
  Init: awaitInit,
  Confirm: confirm,
  ScaleUp: grow,
  ReplaceSeed: grow,
};

/** No step trusts its caller: each reads the ClusterRestore afresh, so Temporal alone can start nothing. */
export function restoreActivities(
  ports: Ports,
  settings: Settings,
  openStore: OpenStore = openStaging,
): RestoreActivities {
  const { management } = ports;
  const find = async (ref: EntityRef): Promise<ClusterRestore | undefined> =>
    [await management.get(ClusterRestores, ref)].find((found) => found?.metadata.uid === ref.uid);
  const setFinalizer = ({ metadata }: ClusterRestore, wanted: boolean): Promise<ClusterRestore> => {
    const others = (metadata.finalizers ?? []).filter((name) => name !== RESTORE_FINALIZER);
    const finalizers = wanted ? [...others, RESTORE_FINALIZER] : others;
    return management.patch(ClusterRestores, metadata, { metadata: { finalizers } });
  };

  /** Gives fresh reads to `work`, unless the restore cannot go on. */
  async function within<T>(
    restore: ClusterRestore,
    work: (context: RestoreContext) => Promise<T>,
  ): Promise<T | Outcome> {
    const { phase, fencedAt, id } = restore.status ?? {};
    const stop = (why: string): Outcome =>
      fencedAt ? { phase: 'Failed', message: `It was stopped after the fence: ${why}.` } : failed(why);
    if (!fencedAt && isDeleting(restore)) return failed('it was cancelled');
    if (!fencedAt && id !== idOf(restore)) return failed('its spec was edited');
    const { namespace = '', uid = '', resourceVersion } = restore.metadata;
    const planeRef = { namespace, ...restore.spec.controlPlane };
    const askCluster: RestoreContext['askCluster'] = async () => {
      const workload = await readAndPlan(ports, settings, planeRef, { evenIfWrittenOff: true });
      // A dead cluster takes its whole deadline not to answer, and a host may be powered on meanwhile.
      return workload && readAndPlan(ports, settings, planeRef, { workload });
    };
    const context = await readAndPlan(ports, settings, planeRef);
    // An activity may have stood still before those reads, and would take the step of a phase that has ended.
    if ((await find({ namespace, name: restore.metadata.name, uid }))?.metadata.resourceVersion !== resourceVersion)
      throw new KubeError(409, 'Conflict', 'the ClusterRestore has changed');
    // With the old hosts gone, an annotation that GitOps has dropped must not end it.
    const goesOn = fencedAt !== undefined && !isDeleting(restore);
    if (!context && goesOn && (await management.get(KubeadmControlPlanes, planeRef))?.metadata.uid === planeRef.uid)
      return { message: HANDOVER_LOST, blocked: true };
    if (!context) return stop('no control plane with that name and UID is run by Quorate');
    const s = context.plan.state;
    if (isDeleting(s.plane) || !s.cluster || isDeleting(s.cluster)) return stop('the cluster is being deleted');
    if (goesOn && !restoreClaimOf(s.plane) && fencesNoOther(s, restore)) {
      await annotatePlane(context, claimFor(restore));
      return { message: 'The control plane is held for this restore again.' };
    }
    if (phase !== 'Check' && restoreOf(s)?.metadata.uid !== restore.metadata.uid)
      return stop('the control plane is no longer under this restore');
    const pause = paused(s);
    if (pause) return { message: pause.reason };
    const { name } = s.cluster.metadata;
    let opened: Promise<Store> | undefined;
    const store = (): Promise<Store> => {
      opened ??= openStore(ports, restore, name);
      return opened;
    };
    try {
      return await work({ ...context, restore, store, askCluster });
    } finally {
      (await opened?.catch(() => undefined))?.close();
    }
  }

  async function cleanUp(restore: ClusterRestore): Promise<null> {
    const { metadata, spec, status } = restore;
    if (!metadata.finalizers?.includes(RESTORE_FINALIZER)) return null;
    await deleteSeedSecrets(ports, restore);
    try {
      const store = status?.cluster ? await openStore(ports, restore, status.cluster) : undefined;
      await store?.clear(spec.upload?.sha256).finally(() => store.close());
    } catch (error) {
      if (status?.recoveryPoint && ports.now() < Date.parse(status.since ?? '') + CLEAN_UP_MS) throw error;
      const message = `Staged files may be left in the store, under restores/${status?.id}: ${causeOf(error)}`;
      ports.announce?.(restore, { type: 'Warning', reason: 'RestoreCleanUpFailed', message, identity: message });
    }
    await setFinalizer(restore, false).catch(ignoring('NotFound'));
    return null;
  }

  return {
    async advanceRestore(ref) {
      let restore = await find(ref);
      if (!restore || hasEnded(restore)) return restore ? cleanUp(restore) : null;
      if (!restore.metadata.finalizers?.includes(RESTORE_FINALIZER) && !isDeleting(restore))
        restore = await setFinalizer(restore, true);
      if (!restore.status?.phase)
        restore = await record(ports, restore, { id: idOf(restore), phase: 'Check', message: 'Checking the request.' });
      const { phase = 'Check', recoveryPoint, message = '' } = restore.status ?? {};
      const step = async (context: RestoreContext): Promise<Outcome | undefined> => {
        if (phase === 'Build' && !recoveryPoint) return undefined;
        const outcome = await PHASES[phase]?.(context);
        return outcome && { ...outcome, cluster: context.plan.state.cluster?.metadata.name };
      };
      const outcome = await within(restore, step).catch((error: unknown): Outcome => {
        if (error instanceof KubeError && error.reason === 'Conflict') throw error;
        return { message: `A step failed, and is tried again: ${causeOf(error)}` };
      });
      if (!outcome) return { summary: `Build | ${message}`, next: 'build' };
      return progressOf(await record(ports, restore, outcome), phase, ports.now());
    },

    async buildRestore(ref) {
      const restore = await find(ref);
      if (restore?.status?.phase === 'Build' && !restore.status.recoveryPoint) await within(restore, build);
    },
  };
}

/** Without its claim, another restore may have come and gone. */
function fencesNoOther({ replicas }: ControlPlaneState, { spec, status }: ClusterRestore): boolean {
  const isOurs = ({ name, machine }: Replica): boolean =>
    spec.destroyMachines.includes(name) || annotationOf(machine, Annotation.seed) === status?.seed?.secretName;
  return status?.phase === 'ScaleUp' || status?.phase === 'ReplaceSeed'
    ? replicas.some(({ name }) => status.verified?.includes(name))
    : replicas.every(isOurs);
}

function progressOf({ status }: ClusterRestore, before: RestorePhase, now: number): RestoreProgress {
  const { phase, since = '', message } = status ?? {};
  const recheckMs = Math.min(POLL_MS.most, Math.max(POLL_MS.least, (now - Date.parse(since)) * POLL_MS.share));
  return { summary: `${phase} | ${message}`, next: phase === before ? undefined : 'advance', recheckMs };
}
