import { z } from 'zod';
import { EtcdReport } from './etcd.js';
import { KubeObject, Time } from './meta.js';

const Failure = z.object({ error: z.string(), unreachableSince: Time.optional() });
export type Failure = z.infer<typeof Failure>;

export const SNAPSHOT = { apiVersion: 'quorate.dev/v1alpha1', kind: 'Snapshot' } as const;

export const WorkloadState = z.object({
  objects: z.array(KubeObject),
  /** Absent with external etcd. */
  etcd: z.union([Failure, EtcdReport]).optional(),
});
export type WorkloadState = z.infer<typeof WorkloadState>;

/** All that the planner knows. */
export const Snapshot = z.object({
  apiVersion: z.literal(SNAPSHOT.apiVersion),
  kind: z.literal(SNAPSHOT.kind),
  takenAt: Time,
  /** Keyed digests compare only with each other. Without this they are plain SHA-256. */
  digests: z.literal('keyed').optional(),
  /** One control plane and its related objects. */
  management: z.array(KubeObject),
  /** Providers' kinds, or RolloutPolicy, that could not be read. Their objects are unknown, not absent. */
  unread: z.array(z.object({ kind: z.string(), error: z.string() })).optional(),
  /** Absent before the first Machine is up. `answers` is a Kubernetes API at the endpoint that we cannot log in to. */
  workload: z.union([Failure.extend({ answers: z.boolean().optional() }), WorkloadState]).optional(),
});
export type Snapshot = z.infer<typeof Snapshot>;
