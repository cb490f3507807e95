import type { Node } from '../api/core.js';
import type { KubeOneMachine } from '../api/kubeone.js';
import { GuardLabel, type GuardMemory } from '../api/temporal/join-guard.js';
import { timestamp } from '../objects/conditions.js';
import type { Finding } from './answer.js';
import { type Diagnosis, diagnose, RENEW_WITHIN_MS, type Remedy } from './diagnosis.js';
import { createdAt, markOf, type Pool, waitingIn } from './pool.js';
import { hasRoomToReplace, mayHaveNode, strandedIn } from './stranded.js';

/** OSM retries a failed reconcile by itself and runs one for every pool when it starts, so more would not help. */
const MAX_NUDGES = 3;
/** Nodes are not watched. */
const POLL_NODES_MS = 60_000;

export interface Policy {
  reviveInline: boolean;
  /** How long a Machine has to join once the token is good again. */
  joinTimeoutMs: number;
  /** How long a problem must last. OSM is usually at work already when a pool has just been made or grown. */
  settleMs: number;
  /** The least time between two nudges, and between two deletions. A label counts whole seconds, so 1 s or more. */
  gapMs: number;
}

export const DEFAULT_DELAYS = { settleMs: 5_000, gapMs: 30_000 } as const;

export type Step = { summary: string } & (
  | { name: Remedy /** Servers may have booted with a dead token. */; repairs: boolean }
  | { name: 'DeleteMachine'; machine: KubeOneMachine }
);

interface HealingPlan {
  step?: Step;
  /** What is waited for, and needs nobody. */
  note?: string;
  /** What needs a person. */
  warning?: Finding;
  until?: number;
}

export interface Healing {
  step?: Step;
  state: string;
  warning?: Finding;
  requeueAt?: number;
  memory: GuardMemory;
}

interface HealingContext extends Diagnosis {
  pool: Pool;
  nodes: Node[];
  memory: GuardMemory;
  policy: Policy;
  now: number;
}

/** The one step that is due for a pool. `nodes` is used only when the pool has stranded Machines. */
export function heal(pool: Pool, nodes: Node[], before: GuardMemory, policy: Policy, now: number): Healing {
  const diagnosis = diagnose(pool, now);
  const { answer, remedy, expiresAt } = diagnosis;
  const good = answer.verdict === 'canJoin';
  const broken = answer.verdict === 'cannotJoin' || answer.verdict === 'unknown';
  const failing = broken || remedy !== undefined;
  const memory: GuardMemory = {
    ...before,
    troubleSince: failing ? (before.troubleSince ?? now) : undefined,
    goodSince: good ? (before.goodSince ?? now) : undefined,
    nudges: failing ? before.nudges : undefined,
  };
  const description = [answer.summary, ...answer.findings.map(({ message }) => message)].join(' ');

  const settledAt = (memory.troubleSince ?? now) + policy.settleMs;
  if (failing && now < settledAt) return { state: description, requeueAt: settledAt, memory };

  const context = { ...diagnosis, pool, nodes, memory, policy, now };
  const { step, note, until, ...course } = remedy ? repair(context, remedy) : good ? replace(context) : {};
  const reason = course.warning?.reason ?? (broken && !remedy ? 'NeedsAttention' : answer.findings[0]?.reason);
  const state = [description, note, course.warning?.message].filter(Boolean).join(' ');
  // A step or a wait has its own message, and what is left after it is warned of then.
  const warns = reason !== undefined && (course.warning !== undefined || !remedy);
  const renewAt = expiresAt !== undefined && answer.waiting.length > 0 ? expiresAt - RENEW_WITHIN_MS : undefined;
  const deadlines = [until, renewAt, expiresAt].filter((time): time is number => time !== undefined && time > now);
  return {
    step,
    state,
    warning: warns ? { reason, message: state } : undefined,
    requeueAt: deadlines.length > 0 ? Math.min(...deadlines) : undefined,
    memory,
  };
}

function repair(context: HealingContext, remedy: Remedy): HealingPlan {
  if (remedy === 'ReviveToken') return revive(context);
  const { pool, answer, memory, policy, now } = context;
  const nudgedAt = markOf(pool, GuardLabel.nudgedAt);
  const until = (nudgedAt ?? 0) + policy.gapMs;
  // A time far ahead is somebody's edit or a wrong clock, and must not hold healing up forever.
  if (now < until && until - now <= 2 * policy.gapMs) return { note: 'Waiting for OSM to answer a nudge.', until };

  if ((memory.nudges ?? 0) >= MAX_NUDGES) {
    const message = `OSM has not answered ${MAX_NUDGES} nudges since ${timestamp(memory.troubleSince ?? now)}, and gets no more. Check that operating-system-manager runs in kube-system, and read its log.`;
    return { warning: { reason: 'OsmNotResponding', message } };
  }
  const action = remedy === 'Nudge' ? 'Nudge OSM' : 'Delete the kubeconfig Secret and nudge OSM';
  return { step: { name: remedy, summary: `${action}. ${answer.summary}`, repairs: context.servesDeadToken === true } };
}

function revive({ pool, answer, policy }: HealingContext): HealingPlan {
  if (!policy.reviveInline) {
    const message = 'As a stopgap, --revive-inline-tokens would bring this token back for a short time.';
    return { warning: { reason: 'TokenBaked', message } };
  }
  // Otherwise one Machine that can never join would keep the credential alive forever.
  const revivedAt = markOf(pool, GuardLabel.revivedAt) ?? 0;
  if (!waitingIn(pool).some((machine) => createdAt(machine) > revivedAt)) {
    const message = 'It was revived once for the Machines that wait, and will be again only for a new one.';
    return { warning: { reason: 'RevivalSpent', message } };
  }
  return { step: { name: 'ReviveToken', summary: `Revive baked token ${answer.token?.id}.`, repairs: true } };
}

function replace({ pool, nodes, memory, policy, now }: HealingContext): HealingPlan {
  const stranded = strandedIn(pool);
  if (stranded.length === 0) return {};
  if (pool.deployment.spec?.paused) return { note: 'The pool is paused, so no Machine is deleted.' };

  // A server that was still booting gets the good token, and a kubelet whose own token came back tries again.
  const dueAt = Math.max(memory.goodSince ?? now, markOf(pool, GuardLabel.repairedAt) ?? now) + policy.joinTimeoutMs;
  if (now < dueAt)
    return { note: `Machines from before the repair have until ${timestamp(dueAt)} to join.`, until: dueAt };

  const machine = stranded.find((one) => !mayHaveNode(one, nodes));
  if (!machine) {
    const message = `${stranded[0]?.metadata.name} has no nodeRef but may have a Node, so it is kept. Check that machine-controller runs.`;
    return { warning: { reason: 'MachineKept', message }, until: now + POLL_NODES_MS };
  }
  const note = 'Waiting for the last replacements before deleting another Machine that never joined.';
  if (!hasRoomToReplace(pool)) return { note };
  // Its MachineSet needs a moment to make the replacement that is counted above.
  const until = (memory.deletedAt ?? 0) + policy.gapMs;
  if (now < until) return { note, until };
  const summary = `Delete Machine ${machine.metadata.name}, which waited while the token was dead and never joined.`;
  return { step: { name: 'DeleteMachine', summary, machine } };
}
