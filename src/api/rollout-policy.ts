import { z } from 'zod';
import { Condition, Count, KubeObject, LabelSelector, Time } from './meta.js';
import { clusterScoped } from './resource.js';

export const DAYS = ['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun'] as const;

const Duration = z.string().regex(/^(\d{1,5}[hms]){1,3}$/);
const Clock = z.string().regex(/^([01]\d|2[0-3]):[0-5]\d$/);
/** It becomes the name of an annotation. */
const Name = z.string().regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/);
const Limit = z.int().min(1);

export const Window = z.object({
  days: z.array(z.enum(DAYS)).min(1).optional().describe('The days on which it opens. Default: every day.'),
  start: Clock.describe('Such as 22:00.'),
  end: Clock.describe('On the next day, unless it is later than start.'),
  timeZone: z.string().min(1).describe('Such as Europe/Berlin or UTC.'),
});
export type Window = z.infer<typeof Window>;

export const Wave = z.object({
  name: Name,
  selector: LabelSelector.optional().describe('A control plane is in the first wave that selects it. Default: all.'),
  clusterSelector: LabelSelector.optional().describe('The same, by the labels of its Cluster.'),
  soak: Duration.optional().describe('How long each of its control planes stays healthy before later waves begin.'),
  approval: z.boolean().optional().describe('Its rollouts wait for quorate approve.'),
  optional: z.boolean().optional().describe('Later waves go on while it has no control plane. Default: they wait.'),
  gate: Name.optional().describe("What the operator's own job opens once the wave has soaked, or fails to halt."),
});
export type Wave = z.infer<typeof Wave>;

const Spec = z
  .object({
    selector: LabelSelector.optional().describe(
      'The control planes that it paces, by their own labels, in every namespace.',
    ),
    clusterSelector: LabelSelector.optional().describe(
      'The same, by the labels of their Clusters. Give either, or both.',
    ),
    soak: Duration.optional().describe('How long a control plane stays healthy after each Machine.'),
    windows: z.array(Window).max(20).optional().describe('When a Machine may be begun. Default: always.'),
    gates: z.array(Name).max(20).optional().describe("What the operator's own jobs open before each rollout."),
    maxConcurrent: Limit.optional().describe('Rollouts at once. Default: 1.'),
    maxConcurrentPerLabel: z.record(z.string(), Limit).optional().describe('The same for each value of a label.'),
    progressDeadline: Duration.optional().describe('How long one Machine may take, soak aside. Default: 1h.'),
    haltAfterFailures: Limit.optional().describe('How many missed deadlines halt later waves. Default: 1.'),
    landingTime: Duration.optional().describe('How long a change may take to reach the whole fleet. Default: 15m.'),
    waves: z.array(Wave).max(50).optional(),
  })
  .meta({
    'x-kubernetes-validations': [
      { rule: 'has(self.selector) || has(self.clusterSelector)', message: 'needs a selector or a clusterSelector' },
    ],
  });

const Counts = z.object({
  done: Count.describe('With no rollout left.'),
  rolling: Count,
  soaking: Count,
  waiting: Count,
  failed: Count,
});
export type Counts = z.infer<typeof Counts>;

const WaveGate = z.object({
  name: z.string(),
  state: z.enum(['notDue', 'waiting', 'open', 'failed']),
  ticket: z.string().optional().describe('What opens or fails it. Absent until the wave has soaked.'),
});
export type WaveGate = z.infer<typeof WaveGate>;

const WaveStatus = z.object({
  name: z.string(),
  controlPlanes: Count,
  queued: Count,
  rolling: Count,
  proving: Count,
  stopped: Count,
  failed: z.array(z.string()).optional(),
  held: z.array(z.string()).optional().describe('Those with a hold, for which later waves wait.'),
  change: z.string().optional().describe('Names the rollouts that wait for approval.'),
  counts: Counts.optional().describe('Each control plane counts once.'),
  awaitingApproval: Count.optional(),
  awaitingApprovalSince: Time.optional().describe('Since when nothing but approval keeps some of them waiting.'),
  soakEndsAt: Time.optional(),
  gate: WaveGate.optional(),
  reason: z.string().optional().describe('What it waits for.'),
  message: z.string().optional(),
});
export type WaveStatus = z.infer<typeof WaveStatus>;

const Status = z.object({
  observedGeneration: Count.optional(),
  grants: z.array(z.object({ controlPlane: z.string(), ticket: z.string() })).optional(),
  queue: z
    .array(z.object({ wave: z.string(), reason: z.string(), message: z.string(), controlPlanes: z.array(z.string()) }))
    .optional(),
  waves: z.array(WaveStatus).optional(),
  summary: z
    .object({
      state: z.enum(['Settled', 'Working', 'Waiting', 'Paused', 'Halted', 'Invalid']),
      counts: Counts,
      wave: z.string().optional().describe('The first that has rollouts left. The other fields are its own.'),
      soakEndsAt: Time.optional(),
      reason: z.string().optional(),
      message: z.string().optional(),
    })
    .optional(),
  nextWindow: Time.optional(),
  lastHeartbeatTime: Time.optional().describe('When its workflow last ran, to ten minutes. Only during rollouts.'),
  conditions: z.array(Condition).optional(),
});
export type PolicyStatus = z.infer<typeof Status>;

export const RolloutPolicy = KubeObject.extend({ spec: Spec, status: Status.optional() });
export type RolloutPolicy = z.infer<typeof RolloutPolicy>;

export const RolloutPolicies = {
  ...clusterScoped('quorate.dev/v1alpha1', 'RolloutPolicy', RolloutPolicy),
  plural: 'rolloutpolicies',
};
