import { z } from 'zod';
import { ContractReference, Count, type KubeObject, Time } from './meta.js';
import { annotationOf } from './objects.js';

// Annotations whose value is JSON.

const Claim = z.object({
  action: z.string(),
  machine: z.string().optional(),
  memberId: z.string().optional(),
  failureDomain: z.string().optional(),
  /** What a new Machine is made from. */
  stamp: z.string().optional(),
  /** More than one attempt has held it, so one of them may still write. */
  shared: z.boolean().optional(),
  expiresAt: Time,
});

/** The claim on the one change to Machines or membership that may be in flight. */
export const Intent = Claim.extend({
  /** The claim of a creation that has taken effect, and whose other holder may still write. */
  earlier: Claim.optional(),
});
export type Intent = z.infer<typeof Intent>;

/** The same for a worker pool, which changes several Machines at a time. */
export const PoolIntent = z.object({
  action: z.enum(['createMachines', 'deleteMachines']),
  machines: z.array(z.string()),
  /** The MachineSet that new Machines belong to. */
  set: z.string().optional(),
  expiresAt: Time,
});
export type PoolIntent = z.infer<typeof PoolIntent>;

/** The one long task that may be in flight. */
export const LongTask = z.object({
  id: z.string(),
  saga: z.string(),
  /** Which request it serves. */
  request: z.string().optional(),
  summary: z.string(),
  machine: z.string().optional(),
  memberId: z.string().optional(),
  /** After `failed` its work may still go on, as after a lost reply. */
  phase: z.enum(['claimed', 'running', 'done', 'failed']),
  /** When it was claimed, and then when it began. */
  at: Time,
  doneAt: Time.optional(),
  timeoutMs: Count,
  cause: z.string().optional(),
});
export type LongTask = z.infer<typeof LongTask>;

export const AutoDefragmented = z.object({
  /** By member ID: when the last attempt ended, and why it failed. */
  members: z.record(z.string(), z.object({ at: Time, failure: z.string().optional() })),
});
export type AutoDefragmented = z.infer<typeof AutoDefragmented>;

/** One attempt to recover from NOSPACE: a compaction, a defragmentation of each member, and the disarming. */
export const SpaceRecovery = z.object({
  /** From 1. It counts on while the alarm stays, or comes back soon. */
  attempt: Count,
  /** etcd's, when the attempt began. */
  revision: Count.optional(),
  compacted: z.boolean().optional(),
  /** The IDs of the members that are defragmented. */
  members: z.array(z.string()),
  /** In a row, with the message of the last one. */
  failures: Count.optional(),
  message: z.string().optional(),
  /** How many attempts in a row have ended in failure before this one. */
  failedAttempts: Count.optional(),
  /** Of the last step. */
  at: Time,
  /** The alarm has gone. */
  disarmed: z.boolean().optional(),
});
export type SpaceRecovery = z.infer<typeof SpaceRecovery>;

/** As a person is shown it. A value that may be secret is hidden, and one that is not set is absent. */
export const ShownChange = z.object({ field: z.string(), from: z.string().optional(), to: z.string().optional() });
export type ShownChange = z.infer<typeof ShownChange>;

/** How far a cluster's workers have followed its control plane. */
export const WorkerSoak = z.object({
  outdated: Count,
  /** How many are wanted, during the soak. */
  replicas: Count.optional(),
  /** When that last rose. Before the soak: when `outdated` was first seen to be higher. */
  grownAt: Time.optional(),
  healthySince: Time.optional(),
});
export type WorkerSoak = z.infer<typeof WorkerSoak>;

/** How far a rollout under a policy has come. */
export const Progress = z.object({
  /** The last one that selected the control plane. */
  policy: z.string().optional(),
  /** The last wave that selected it. */
  wave: z.string().optional(),
  /** A digest of what is wanted. */
  change: z.string(),
  /** Names this rollout of this control plane, in grants, approvals and gates. */
  ticket: z.string(),
  since: Time,
  /** It replaces Machines with their like, and so needs no canary and no approval. */
  renewal: z.boolean().optional(),
  /** It has taken the place of a rollout that had changed Machines, as a revert does. */
  supersedes: z.boolean().optional(),
  /** `rolling` takes up one of the policy's places. `proving` is the wave's soak. */
  phase: z.enum(['queued', 'stopped', 'rolling', 'proving']),
  /** Outdated Machines, and one for an add-on. */
  left: Count,
  /** A digest of the change to an add-on that comes after the Machines. Empty when there is none. */
  addOn: z.string().optional(),
  begun: z.boolean().optional(),
  /** One of them has gone, so there is something to soak. */
  replaced: z.boolean().optional(),
  healthySince: Time.optional(),
  /** Since then, by Machine. */
  kubeletRestarts: z.record(z.string(), z.array(Time)).optional(),
  /** What the progress deadline counts from. */
  movingSince: Time.optional(),
  /** Once no Machine is left. */
  workers: WorkerSoak.optional(),
  /** In a wave that needs approval, so that an approver has to read nothing else. */
  changes: z.array(ShownChange).optional(),
});
export type Progress = z.infer<typeof Progress>;

/** It names the object and its spec, so that it lets no later change through. */
export const Override = z.object({ uid: z.string(), generation: Count, holds: z.array(z.string()) });
export type Override = z.infer<typeof Override>;

export const AuditEntry = z.object({
  /** Unique on its object. */
  id: z.string(),
  at: Time,
  action: z.enum([
    'hold',
    'resume',
    'approve',
    'revoke',
    'openGate',
    'failGate',
    'override',
    'halt',
    'endHalt',
    'restart',
    'replace',
    'takeover',
    'release',
    'restore',
    'changeCas',
    'skipBackup',
  ]),
  /** A hold's name, a wave, Machines, a ClusterRestore, or what a backup is waived for. */
  subject: z.string().optional(),
  /** Absent where the object was edited directly. */
  by: z.string().optional(),
  reason: z.string().optional(),
  /** On a policy: the control planes concerned, each by the start of its UID, and some of their names. */
  uids: z.string().optional(),
  controlPlanes: z.string().optional(),
});
export type AuditEntry = z.infer<typeof AuditEntry>;

/** Upstream's record of a repair, on the control plane and then on the replacement. */
export const Remediation = z.object({ machine: z.string(), timestamp: Time, retryCount: Count });
export type Remediation = z.infer<typeof Remediation>;

/** `token` is a digest, absent when no token had been issued. */
export const Revocation = z.object({ at: Time, token: z.string().optional() });

/** Written before etcd is asked to remove a Machine's member, since the endpoint may die with that member. */
export const Removal = z.object({
  memberId: z.string(),
  at: Time,
  /** The other Machines whose voters were alive. */
  survivors: z.array(z.string()),
  /** With the member itself, and with any join that was pending. */
  voters: Count,
  /** etcd has answered that it is removed. */
  confirmed: z.boolean().optional(),
});
export type Removal = z.infer<typeof Removal>;

/** The keys that came from the machine template, so that they can go when the template drops them. */
export const Propagated = z.object({ labels: z.array(z.string()), annotations: z.array(z.string()) });

/** Which ExtensionConfigs would make a change in place. `asked` has the UID and generation of each that was consulted. */
export const InPlaceAnswer = z.object({
  stamp: z.string(),
  asked: z.string(),
  offeredBy: z.array(z.string()),
  /** For each Machine that was asked about, whether its whole change can be made in place. */
  machines: z.record(z.string(), z.boolean()).optional(),
  /** Set where a failure stands for a no, which may be over by the time that a Machine is due. */
  expiresAt: Time.optional(),
});
export type InPlaceAnswer = z.infer<typeof InPlaceAnswer>;

/** What a Machine is being updated to. With its bootstrap config, that is all of the spec that the extension was asked about. */
export const InPlaceUpdate = z.object({
  /** This and the template are absent where upstream's controller has begun the update. */
  stamp: z.string().optional(),
  template: ContractReference.optional(),
  fromVersion: z.string(),
  version: z.string(),
});
export type InPlaceUpdate = z.infer<typeof InPlaceUpdate>;

/** A garbled record counts as none: each of them can only make Quorate wait. */
export function recordOf<T>(object: KubeObject, annotation: string, schema: z.ZodType<T>): T | undefined {
  const text = annotationOf(object, annotation);
  if (text === undefined) return undefined;
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
