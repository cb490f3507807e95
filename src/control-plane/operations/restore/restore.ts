import { Annotation } from '../../../api/names.js';
import { hasAnnotation } from '../../../api/objects.js';
import { type ClusterRestore, restoreClaimOf, SeedStage } from '../../../api/restore.js';
import { isTrue } from '../../../objects/conditions.js';
import { blocked, isChange, type Next, wait } from '../../../objects/step.js';
import { annotate } from '../../../objects/write.js';
import { credentialTasks, metadataTasks } from '../../housekeeping/housekeeping.js';
import { addMachine } from '../../machines/add.js';
import { liveIntent } from '../../machines/intent.js';
import { domainForSeed } from '../../machines/placement.js';
import { awaitRemainingHealth } from '../../machines/preflight.js';
import { deleteMachine } from '../../machines/remove.js';
import { cannotMakeSeed } from '../../machines/replacement.js';
import type { ControlPlaneState, Housekeeping, Replica } from '../../model/model.js';
import type { Operation, Rule } from '../../model/operation.js';
import { awaitProof, isSeed, restoreOf, seedOf, seedStageOf, seeRestore } from '../../model/restore.js';
import { awaitFence, destroy, fenceTask } from './fence.js';

/** Until the restored data can be joined, nothing else is done. From then on the usual rules grow the cluster. */
export const restore: Operation = {
  name: 'restore',
  exclusive: true,
  due: (s) => restoreClaimOf(s.plane) !== undefined || s.replicas.some(isSeed),
  cause(s) {
    const name = restoreOf(s)?.metadata.name;
    return name ? `ClusterRestore ${name} asks for it` : 'a restore has left its seed';
  },
  progress: (s) => restoreOf(s)?.status?.phase,
  next: untilJoinable,
  housekeeping(s, next) {
    if (!untilJoinable(s)) return staleClaim(s);
    const leftovers = metadataTasks(s, next).filter(({ name }) => name === 'clearLeftovers');
    return [...fenceTask(doomed(s)), ...(s.initialized ? credentialTasks(s) : []), ...leftovers, ...staleClaim(s)];
  },
};

/** The seed's boot data is not the spec's, so it leaves once the control plane has its size. */
export const replaceSeed: Rule = {
  next(s) {
    const seed = s.active.find(isSeed);
    if (!seed) return restoreOf(s) && (awaitProof(s) ?? wait('Restore', `The restore is ending. ${seeRestore(s)}`));
    const refusal = awaitProof(s) ?? awaitRemainingHealth(s, seed);
    if (refusal) return refusal;
    const { replicas, maxSurge } = s.desired;
    const surges = s.active.length <= replicas && s.replicas.length < replicas + maxSurge;
    // Without a spare host a surge would wait for ever.
    if (s.active.length === 1 || (surges && !restoreOf(s)?.spec.fenceFirst))
      return addMachine(s, `it takes the place of the seed ${seed.name}`);
    return deleteMachine(s, seed, 'it is the seed of a restore');
  },
};

/** The Machines that go without a drain, and without etcd being asked. */
function doomed(s: ControlPlaneState): Replica[] {
  const { status } = restoreOf(s) ?? {};
  const seed = seedOf(s);
  // A seed that was never told to start holds nothing that the store lacks.
  const isSpare = (replica: Replica): boolean => isSeed(replica) && !seedStageOf(replica);
  const fences = status?.fencedAt !== undefined && (status.phase === 'Seed' || status.phase === 'Fence');
  return s.replicas.filter((replica) => replica !== seed && (fences || isSpare(replica)));
}

function untilJoinable(s: ControlPlaneState): Next | undefined {
  const step = destroy(s, doomed(s));
  const restore = restoreOf(s);
  if (step || !restore) return step;
  const { phase = 'Check', message = 'Waiting for the restore to begin.' } = restore.status ?? {};
  const seed = seedOf(s);
  const isJoinable = !seed || seedStageOf(seed) === SeedStage.joinable;
  if ((phase === 'ScaleUp' || phase === 'ReplaceSeed') && isJoinable) return undefined;
  const isStuck = isTrue(restore, 'Blocked');
  // After a seed that was kept for its boot log, the next needs a Secret and a report of its own.
  const needsSeed = phase === 'Seed' && !seed && !isStuck;
  const own = phase === 'Fence' ? awaitFence(s) : needsSeed ? createSeed(s, restore) : undefined;
  if (own && (isChange(own) || own.action === 'blocked' || phase === 'Seed')) return own;
  // A command stays last, so that it can be copied.
  const reason = message.endsWith('.') ? `${message} ${seeRestore(s)}` : message;
  return isStuck ? blocked('Restore', reason) : (own ?? wait('Restore', reason));
}

function createSeed(s: ControlPlaneState, { status }: ClusterRestore): Next | undefined {
  // Its Secret is rendered again for another spec.
  if (status?.seed?.stamp !== s.stamp) return undefined;
  const earlier = doomed(s)[0];
  if (earlier) return awaitFence(s, [earlier]);
  const obstacle = cannotMakeSeed(s);
  if (obstacle) return obstacle;
  if (s.replicas.length >= s.desired.replicas + s.desired.maxSurge)
    return blocked('NoRoom', 'spec.replicas and maxSurge leave no room for the seed. Raise one of them.');
  // Or the bootstrap provider would render an init of its own.
  if (!s.cluster?.status?.initialization?.controlPlaneInitialized)
    return wait(
      'ClusterStatus',
      `Waiting for Cluster ${s.cluster?.metadata.name} to report its control plane initialised. Check that its controller runs.`,
    );
  return {
    action: 'createMachine',
    failureDomain: domainForSeed(s, status.seed.failures),
    seed: status.seed.secretName,
    reason: `Create a ${s.desired.version} Machine: it is the seed, which gets the restored data.`,
  };
}

/** Under a live intent, the seed's half-made parts could still be taken for an ordinary Machine's. */
function staleClaim(s: ControlPlaneState): Housekeeping[] {
  if (!hasAnnotation(s.plane, Annotation.restore) || restoreOf(s) || liveIntent(s)) return [];
  const effects = [annotate(s.plane, { [Annotation.restore]: null })];
  return [{ name: 'endRestore', summary: 'Clear the marker of a restore that has ended', prerequisite: true, effects }];
}
