import { z } from 'zod';
import { Condition, Count, KubeObject, LabelSelector, Time } from './meta.js';
import { isDeleting, selects } from './objects.js';
import { namespaced } from './resource.js';

const API = 'quorate.dev/v1alpha1';

/** On a control plane. */
export const BackupAnnotation = {
  /** Each new value asks for one backup. */
  request: 'quorate.dev/backup',
  /** The version to which it may be upgraded without a backup. */
  skip: 'quorate.dev/skip-backup',
  /** The version and the generation whose upgrade has begun on a fresh backup. */
  backedUpFor: 'quorate.dev/backed-up-for',
} as const;

/** The reason of `Waiting` while an upgrade waits for its backup. */
export const BACKUP_WAIT = 'Backup';

const SecretName = z.string().regex(/^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/);
const Kept = z.int().min(0).max(1_000);

const Retention = z.object({
  last: Kept.min(1).optional().describe('The newest ones, with all changes since the oldest of them. Default: 6.'),
  hourly: Kept.optional().describe('The first of each of so many hours. Default: 24.'),
  daily: Kept.optional().describe('The first of each of so many days, in UTC. Default: 7.'),
  weekly: Kept.optional().describe('The first of each of so many weeks, from Monday. Default: 4.'),
  onDemand: Kept.optional().describe('The newest that were requested, or taken before an upgrade. Default: 10.'),
});
export type Retention = z.infer<typeof Retention>;

const PolicySpec = z.object({
  selector: LabelSelector.describe('The control planes to back up, by their own labels, in this namespace.'),
  schedule: z.object({
    every: z
      .string()
      .regex(/^([1-9]\d{0,3}h|([1-9]\d{0,3}h)?[1-9]\d{0,3}m)$/)
      .describe('Such as 1h or 30m. Each cluster has its own moment in that period.'),
  }),
  store: z.object({
    secretName: SecretName.describe('Has endpoint, accessKeyId and secretAccessKey, and may have region and ca.crt.'),
    bucket: z.string().regex(/^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$/),
    prefix: z
      .string()
      .max(200)
      .regex(/^\w[\w.-]*(\/\w[\w.-]*)*\/?$/)
      .optional(),
  }),
  keySecretName: SecretName.describe('Has key.txt, as age-keygen writes it. Keep a copy outside this cluster.'),
  retention: Retention.optional(),
  continuous: z.boolean().optional().describe('Also store every change, within seconds.'),
});

export const BackupPolicy = KubeObject.extend({
  spec: PolicySpec,
  status: z
    .object({
      observedGeneration: Count.optional(),
      controlPlanes: Count.optional(),
      backedUp: Count.optional().describe('Those with a verified backup and no failure since.'),
      conditions: z.array(Condition).optional(),
    })
    .optional(),
});
export type BackupPolicy = z.infer<typeof BackupPolicy>;
export const BackupPolicies = namespaced(API, 'BackupPolicy', BackupPolicy, 'backuppolicies');

export const BackupReason = z.enum(['Scheduled', 'Requested', 'BeforeUpgrade', 'AfterUpgrade', 'Gap', 'QuorumLost']);
export type BackupReason = z.infer<typeof BackupReason>;

const LastBackup = z.object({
  id: z.string(),
  reason: BackupReason,
  takenAt: Time,
  verifiedAt: Time,
  revision: Count,
  bytes: Count.describe('Of the snapshot, before compression.'),
  specVersion: z.string(),
  upgrading: z.boolean().optional().describe('Not every Machine had that version yet.'),
  destination: z.string().describe('A digest of the store and the key.'),
  chain: z.string().optional().describe('The stored changes that follow it.'),
  knownChain: z.string().optional().describe('The chain that there was when it began.'),
  request: z.string().optional().describe('The last request that has been served.'),
});
export type LastBackup = z.infer<typeof LastBackup>;

const RunningBackup = z.object({
  id: z.string(),
  reason: BackupReason,
  phase: z.enum(['Prepare', 'Snapshot', 'Upload', 'Verify', 'Prune']),
  heartbeatAt: Time,
  percent: Count.optional(),
});
export type RunningBackup = z.infer<typeof RunningBackup>;

/** An unbroken run of stored changes. */
const Chain = z.object({
  id: z.string(),
  timeline: z.string(),
  destination: z.string().describe('A digest of the store and the key.'),
  revision: Count,
  digest: z.string().optional().describe("Of that revision's changes."),
  until: Time.optional().describe('All changes up to then are stored. It is written once a minute.'),
});
export type Chain = z.infer<typeof Chain>;

const BackupRecord = z.object({
  policy: z.string().optional(),
  refusal: z.string().optional().describe('Why this cluster cannot be backed up.'),
  last: LastBackup.optional(),
  running: RunningBackup.optional(),
  failure: z
    .object({ at: Time, cause: z.string(), count: Count, attempted: z.string().optional() })
    .optional()
    .describe('Of the attempts since the last backup.'),
  warning: z.string().optional().describe('What is wrong with older backups, or with pruning them.'),
  chain: Chain.optional(),
  chainFailure: z.string().optional().describe('Why changes are not being stored.'),
  earlier: z
    .object({
      policy: z.string().describe('The UID and the generation of the policy whose store was read.'),
      newest: z.string().optional(),
      failure: z.string().optional(),
    })
    .optional()
    .describe('Before the cluster is initialised: whether the store has backups under its name.'),
});
export type BackupRecord = z.infer<typeof BackupRecord>;

/**
 * How the backups of one Cluster stand, under that Cluster's name. It is an object of its own so that progress never
 * conflicts with a repair's claim, and nothing is written to a control plane that upstream runs.
 */
export const BackupStatus = KubeObject.extend({ status: BackupRecord.optional() });
export type BackupStatus = z.infer<typeof BackupStatus>;
export const BackupStatuses = namespaced(API, 'BackupStatus', BackupStatus, 'backupstatuses');

/** Of several the oldest applies, so that a second policy never stops a cluster's backups. */
export function backupPolicyOf(policies: BackupPolicy[], plane: KubeObject): BackupPolicy | undefined {
  const age = ({ metadata }: BackupPolicy): string => `${metadata.creationTimestamp} ${metadata.name}`;
  return policies
    .filter((policy) => policy.metadata.namespace === plane.metadata.namespace && !isDeleting(policy))
    .filter(({ spec }) => selects(spec.selector, plane))
    .sort((a, b) => (age(a) < age(b) ? -1 : 1))[0];
}

/** The latest time whose state is known to be in the store. */
export function recoveryPointOf({ last, chain }: BackupRecord = {}): string | undefined {
  const until = chain && chain.id === last?.chain ? chain.until : undefined;
  return until && last && Date.parse(until) > Date.parse(last.takenAt) ? until : last?.takenAt;
}

export function versionOf({ metadata }: BackupPolicy): string {
  return `${metadata.uid}/${metadata.generation}`;
}
