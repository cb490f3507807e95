import { z } from 'zod';
import { Condition, Count, KubeObject, Time } from './meta.js';
import { Annotation } from './names.js';
import { recordOf } from './records.js';
import { namespaced } from './resource.js';

/** Holds a ClusterRestore until its staged files are gone, and from the fence on until it has ended. */
export const RESTORE_FINALIZER = 'quorate.dev/restore';

const Name = z.string().regex(/^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/);

const Upload = z.object({ bytes: Count, sha256: z.string().regex(/^[0-9a-f]{64}$/) });

const RestoreSpec = z.object({
  controlPlane: z.object({ name: Name, uid: z.string().describe('So that it never applies to a namesake or a copy.') }),
  destroyMachines: z.array(Name).describe('Every Machine of the control plane. Their hosts and disks are destroyed.'),
  policy: Name.describe('The BackupPolicy that names the store and the key.'),
  backup: z.string().optional().describe('The ID of a backup.'),
  withChanges: z.boolean().optional().describe('Add the changes that continuous backup has stored since.'),
  at: Time.optional().describe('Add only the changes up to this time.'),
  upload: Upload.optional().describe('In place of a backup: the file that quorate restore --from-file has uploaded.'),
  evenWithQuorum: z.boolean().optional().describe('Go on although the cluster has quorum, or may have.'),
  backUpFirst: z.boolean().optional().describe('Before the fence. Default: if the cluster has quorum at the check.'),
  fenceFirst: z.boolean().optional().describe('There is no spare host: destroy the old ones before the seed is made.'),
  withoutWebhooks: z.array(z.string()).optional().describe('Webhook configurations to leave out of the data.'),
});
export type RestoreSpec = z.infer<typeof RestoreSpec>;

export const RestorePhase = z.enum([
  'Check',
  'Build',
  'Seed',
  'Fence',
  'Init',
  'Confirm',
  'ScaleUp',
  'ReplaceSeed',
  'Done',
  'Failed',
]);
export type RestorePhase = z.infer<typeof RestorePhase>;

const RecoveryPoint = z.object({
  time: Time.optional().describe('A file does not tell it.'),
  revision: Count,
  startRevision: Count.describe('The restored etcd begins here, above any that a client has seen.'),
  kubernetesVersion: z.string(),
  clusterUid: z.string().describe('Of its Namespace kube-system.'),
  build: z.string().describe('Names the staged file.'),
  sha256: z.string().describe('Of the database that the seed gets.'),
});
export type RecoveryPoint = z.infer<typeof RecoveryPoint>;

const Seed = z.object({
  serial: Count,
  secretName: z.string().describe('Has its part of the boot data.'),
  stamp: z.string().describe('Of the spec that this was rendered from.'),
  stagedAt: Time,
  failures: Count.describe('Of earlier seeds.'),
});
export type Seed = z.infer<typeof Seed>;

const RestoreStatus = z.object({
  id: z.string().optional().describe('A digest of the name and the spec.'),
  cluster: z.string().optional(),
  phase: RestorePhase.optional(),
  since: Time.optional(),
  message: z.string().optional(),
  recoveryPoint: RecoveryPoint.optional(),
  seed: Seed.optional(),
  seedSilentSince: Time.optional().describe('It had reported that it holds the data.'),
  hadQuorum: z.boolean().optional().describe('At the check.'),
  backupBefore: z.string().optional().describe('The backup that was taken of a cluster with quorum.'),
  fencedAt: Time.optional().describe('From then on it cannot be cancelled.'),
  servingAt: Time.optional(),
  verified: z.array(z.string()).optional().describe('The Machines whose etcd members are shown to hold the data.'),
  mismatch: z.string().optional().describe('A Machine whose member holds other data.'),
  notes: z.array(z.string()).optional().describe('Failed seeds, and what is left to do about workers.'),
  conditions: z.array(Condition).optional(),
});
export type RestoreStatus = z.infer<typeof RestoreStatus>;

/** A person's consent to one restore. Its status is the record. */
export const ClusterRestore = KubeObject.extend({ spec: RestoreSpec, status: RestoreStatus.optional() });
export type ClusterRestore = z.infer<typeof ClusterRestore>;
export const ClusterRestores = namespaced('quorate.dev/v1alpha1', 'ClusterRestore', ClusterRestore);

export function hasEnded({ status }: ClusterRestore): boolean {
  return status?.phase === 'Done' || status?.phase === 'Failed';
}

const RestoreClaim = z.object({
  name: z.string(),
  uid: z.string(),
  /** The restored data serves, so backups go on. */
  restored: z.boolean().optional(),
});
export type RestoreClaim = z.infer<typeof RestoreClaim>;

/** The one restore that a control plane is under. Writing it fails any claim of a step that was planned without it. */
export function restoreClaimOf(plane: KubeObject): RestoreClaim | undefined {
  return recordOf(plane, Annotation.restore, RestoreClaim);
}

/** The values of the annotation `seed-stage`. Without it, a seed has run nothing but its download. */
export const SeedStage = {
  /** It may have been told to start, and so may hold writes. */
  started: 'started',
  /** Its raft log has been cut, so a new member gets the restored data. */
  joinable: 'joinable',
} as const;

/** The keys of a seed's Secret, and where its host gets them. kube-vip's scripts take the first path as the sign of an init. */
export const SEED_FILES = {
  config: { key: 'kubeadm.yaml', path: '/run/kubeadm/kubeadm.yaml' },
  script: { key: 'restore.sh', path: '/run/kubeadm/restore.sh' },
} as const;
