// From a seed that serves to a control plane of the spec's size. The control plane's own workflow adds the Machines.

import { BackupAnnotation } from '../../src/api/backup.js';
import { Nodes } from '../../src/api/core.js';
import { Machines } from '../../src/api/machine.js';
import { Label } from '../../src/api/names.js';
import { restoreClaimOf, SeedStage } from '../../src/api/restore.js';
import { argument } from '../../src/api/text.js';
import type { EtcdClient } from '../../src/clients/etcd/client.js';
import type { Replica } from '../../src/control-plane/model/model.js';
import { isSeed, quorumOf, seedOf, seedStageOf, unverified } from '../../src/control-plane/model/restore.js';
import { timestamp } from '../../src/objects/conditions.js';
import { kubectlDelete } from '../../src/objects/step.js';
import { SNAPSHOT_COUNT } from '../../src/restore/seed-files.js';
import { nodesOfGoneMachines, workerNotes } from '../../src/restore/workers.js';
import { workloadOf } from '../control-plane/context.js';
import { backupsOf } from './backup-first.js';
import { annotatePlane, claimFor, type Outcome, type RestoreContext } from './context.js';
import { deleteSeedSecrets, markSeed, replaceSeed } from './seed.js';

/** The log is cut only after a snapshot is written, so the second one proves that the first cut is done. */
const RAFT_SNAPSHOTS = 2;
const AT_ONCE = 10;

function etcdOf(context: RestoreContext, { node }: Replica): EtcdClient {
  return workloadOf(context).etcd(node?.metadata.name ?? '');
}

/** The cluster's UID has been compared by the reads. An empty cluster is never counted as restored. */
export async function confirm(context: RestoreContext): Promise<Outcome> {
  const { plan, restore, ports } = context;
  const s = plan.state;
  const seed = seedOf(s);
  if (!seed) return replaceSeed(context, undefined, 'it was deleted');
  const giveUp = `If it stays so, run: ${kubectlDelete(seed.machine)}`;
  if (!s.etcd?.known || !seed.node || seed.member?.health !== 'healthy')
    return { message: `Waiting for the etcd member of the seed ${seed.name} to answer. ${giveUp}` };
  const etcd = etcdOf(context, seed);
  const { revision = 0 } = await etcd.status();
  if (s.etcd.value.members.length > 1 || revision < (restore.status?.recoveryPoint?.startRevision ?? Infinity))
    return { message: `The etcd at the endpoint is not the restored one. ${giveUp}`, blocked: true };
  const servingAt = restore.status?.servingAt ?? timestamp(ports.now());

  if (seedStageOf(seed) !== SeedStage.joinable) {
    // A list of alarms goes through raft, and so fills the log without changing a key.
    for (let sent = 0; sent < RAFT_SNAPSHOTS * 1.2 * SNAPSHOT_COUNT; sent += AT_ONCE)
      await Promise.all(Array.from({ length: AT_ONCE }, () => etcd.alarms()));
    if ((await etcd.raftSnapshots()) < RAFT_SNAPSHOTS)
      return {
        servingAt,
        message: 'Waiting for the seed to cut its raft log, or a new member would not get the data.',
      };
    await markSeed(context, seed, SeedStage.joinable);
  }
  return { phase: 'ScaleUp', servingAt, verified: [seed.name], message: 'The restored data serves. Adding Machines.' };
}

export async function grow(context: RestoreContext): Promise<Outcome> {
  const { plan, restore, ports } = context;
  const s = plan.state;
  if (!restoreClaimOf(s.plane)?.restored) {
    await deleteSeedSecrets(ports, restore);
    const request = { [BackupAnnotation.request]: requestOf(context) };
    await annotatePlane(context, { ...claimFor(restore, true), ...request });
  }
  const waiting: Outcome = { message: plan.next.reason, blocked: plan.next.action === 'blocked' };
  if (quorumOf(s) !== 'held') return lostAgain(context, quorumOf(s) === 'lost');
  if (!s.etcd?.known) return waiting;
  const [joined] = unverified(s).filter(({ member, node }) => node && member?.health === 'healthy');
  if (joined) return compare(context, joined);
  const isWhole = s.active.length >= s.desired.replicas && s.joining.length + unverified(s).length === 0;
  if (!isWhole) return waiting;
  if (!s.replicas.some((replica) => isSeed(replica) || replica.deleting)) return report(context);
  return restore.status?.phase === 'ScaleUp'
    ? { phase: 'ReplaceSeed', message: 'Every member holds the restored data. Replacing the seed.' }
    : waiting;
}

/** No other seed is made, since the cluster has taken writes and its host may come back. */
async function lostAgain(context: RestoreContext, isLost: boolean): Promise<Outcome> {
  const { metadata, spec } = context.restore;
  const target = `-n ${argument(metadata.namespace)}`;
  const { last } = (await backupsOf(context)) ?? {};
  // Until the restored cluster has a backup, the newest one is of the cluster that was given up.
  const point =
    last?.request === requestOf(context)
      ? []
      : [
          spec.backup && `--backup ${argument(spec.backup)}`,
          spec.at && `--at ${spec.at}`,
          spec.upload && '--from-file FILE',
        ];
  const flags = [...(spec.withChanges ? [] : point), !isLost && '--even-with-quorum'].filter(Boolean);
  const again = ['quorate restore', target, argument(spec.controlPlane.name), ...flags].join(' ');
  return {
    message: `The restored cluster ${isLost ? 'has lost its quorum' : 'does not answer'}. If its hosts cannot be brought back, run: kubectl delete ${target} clusterrestore ${argument(metadata.name)} --wait=false && ${again}`,
    blocked: isLost,
  };
}

function requestOf({ restore }: RestoreContext): string {
  return `after restore ${restore.metadata.uid}`;
}

async function compare(context: RestoreContext, joined: Replica): Promise<Outcome> {
  const { verified = [], recoveryPoint } = context.restore.status ?? {};
  const { replicas } = context.plan.state;
  const proved = replicas.find(
    ({ name, node, member }) => verified.includes(name) && node && member?.health === 'healthy',
  );
  if (!proved) return { message: `Waiting for a member to compare ${joined.name} with.` };
  const [theirs, its] = [etcdOf(context, proved), etcdOf(context, joined)];
  const { revision = 0 } = await theirs.status();
  // After a linearizable read it has applied that revision, if it has the same history.
  await its.read();
  const mismatch: Outcome = {
    mismatch: joined.name,
    message: `${joined.name} does not hold the restored data.`,
    blocked: true,
  };
  if (((await its.status()).revision ?? 0) < (recoveryPoint?.startRevision ?? 0)) return mismatch;
  const [wanted, found] = await Promise.all([theirs.hash(revision), its.hash(revision)]);
  if (wanted.compactRevision !== found.compactRevision) return { message: 'Waiting for a compaction to end.' };
  if (wanted.hash !== found.hash) return mismatch;
  return {
    verified: [...verified, joined.name],
    mismatch: undefined,
    message: `${joined.name} holds the restored data.`,
  };
}

async function report(context: RestoreContext): Promise<Outcome> {
  const { ports, plan, restore } = context;
  const { kube } = workloadOf(context);
  const { namespace, name = '' } = plan.state.cluster?.metadata ?? {};
  // The Nodes first, or one that joins in between would seem to have no Machine.
  const nodes = await kube.list(Nodes);
  const machines = await ports.management.list(Machines, { namespace, labels: { [Label.clusterName]: name } });
  const gone = nodesOfGoneMachines(nodes, machines);
  for (const node of gone) await kube.delete(Nodes, node.metadata);
  const left = nodes.filter((node) => !gone.includes(node));
  const { recoveryPoint, notes = [] } = restore.status ?? {};
  return {
    phase: 'Done',
    message: `The cluster is restored to ${recoveryPoint?.time ?? `revision ${recoveryPoint?.revision}`}.`,
    notes: [...notes, ...workerNotes(left, machines)],
  };
}
