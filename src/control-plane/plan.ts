import { isPacedWait } from '../api/names.js';
import { INTENT_LIFE_MS, type StepFailure } from '../api/temporal/decision.js';
import type { Saga } from '../api/temporal/standing.js';
import { conditionOf } from '../objects/conditions.js';
import { graceDeadlines } from '../objects/last-known.js';
import type { Next } from '../objects/step.js';
import { credentialTasks, finalizerTask, metadataTasks, workloadTasks } from './housekeeping/housekeeping.js';
import { leftoverNodes } from './housekeeping/leftover-nodes.js';
import { mayBeUpdated } from './machines/in-place/answer.js';
import { liveIntent, underIntent } from './machines/intent.js';
import { assess } from './model/assess.js';
import { kubeconfigNeeds, kubeconfigRenewalAt, missingCredentials } from './model/credentials.js';
import { unlessRestarting } from './model/kubelet-restart.js';
import type { ControlPlaneState, Housekeeping, Observation } from './model/model.js';
import type { Operation, Rule } from './model/operation.js';
import { etcdOutage } from './model/outage.js';
import { unlessOverdue } from './model/overdue.js';
import { paused } from './model/pause.js';
import { oldKubelets } from './model/settled.js';
import { invalidSpec, unbootable, unsupported } from './model/validity.js';
import { decide, ORDER } from './order.js';
import { NOTICE_RECHECK_MS } from './status/cluster-notice.js';
import { type Report, report } from './status/status.js';

/** What has to be polled is observed again after a multiple of its age, within these bounds. */
const POLL_MS = { least: 3_000, most: 60_000 };
/** The watcher reports the end of any but a short outage, and much of a fleet may be out at once. */
const REST = { wait: 1 / 3, outage: 2 };

/** An object can come and go while a watch is broken, so no wait rests on events alone. */
const UNSETTLED_RECHECK_MS = 10 * 60_000;
/** A whole fleet may wait so for days. */
const PACED_RECHECK_MS = 60 * 60_000;

export interface Plan extends Report {
  state: ControlPlaneState;
  operation?: Operation;
  /** Its name. */
  saga?: Saga;
  next: Next;
  /** Housekeeping, in order. It comes before the next change. */
  housekeeping: Housekeeping[];
  outdated: { machine: string; fields: string[] }[];
  /** The Machines that an extension has offered to update in place, or has yet to be asked about. Absent where there are none. */
  mayUpdateInPlace?: string[];
  /** The next time at which the answer may differ although nothing that is watched has changed. */
  recheckAt?: number;
  /** The same without polls: when time alone changes the answer. */
  deadlineAt?: number;
}

/** Every decision about a control plane, as a pure function of what was observed and when. */
export function plan(observation: Observation, stepFailures: StepFailure[] = []): Plan {
  const s = assess(observation);
  const pause = paused(s);
  const { rule, next: decided, operation } = pause ? { rule: { exclusive: true } as Rule, next: pause } : decide(s);
  const [saga, step] = [operation?.name, pause ?? underIntent(s, decided)];
  const { housekeeping, advice } = rule.exclusive
    ? { housekeeping: rule.housekeeping?.(s, step, saga) ?? [], advice: [] }
    : besideStep(s, step, saga);
  const next = unlessOverdue(s, unlessRestarting(s, step));
  const finalizer = next.code === 'Handover' ? undefined : finalizerTask(s, next);
  const due = finalizer ? [finalizer, ...housekeeping] : housekeeping;
  const reported = report(s, { saga, next, housekeeping: due, advice, stepFailures, paused: pause !== undefined });
  const { polls, deadlines } = pause
    ? { polls: [], deadlines: [next.until ?? next.overdueAt] }
    : rechecks(s, next, reported);
  const updatable = mayBeUpdated(s).map(({ name }) => name);
  return {
    status: reported.status,
    machines: reported.machines,
    annotations: reported.annotations,
    notice: reported.notice,
    state: s,
    operation,
    saga,
    next,
    housekeeping: due,
    outdated: s.outdated.map((replica) => ({ machine: replica.name, fields: s.upToDate.get(replica)?.outdated ?? [] })),
    mayUpdateInPlace: updatable.length > 0 ? updatable : undefined,
    recheckAt: earliest([...polls, ...deadlines], s.now),
    deadlineAt: earliest(deadlines, s.now),
  };
}

function besideStep(s: ControlPlaneState, next: Next, saga?: Saga): { housekeeping: Housekeeping[]; advice: string[] } {
  const workload = workloadTasks(s, next);
  return {
    housekeeping: [
      ...credentialTasks(s),
      ...metadataTasks(s, next),
      ...(s.distro.housekeeping?.(s) ?? []),
      ...workload.housekeeping,
      ...ORDER.flatMap((rule) => rule.housekeeping?.(s, next, saga) ?? []),
    ],
    advice: [
      ...workload.advice,
      kubeconfigNeeds(s).advice,
      ...[missingCredentials(s), invalidSpec(s), unbootable(s), unsupported(s)].map((fault) => fault?.reason),
      oldKubelets(s),
      leftoverNodes(s),
      ...ORDER.flatMap((rule) => rule.advice?.(s) ?? []),
    ].filter((sentence): sentence is string => sentence !== undefined && sentence !== next.reason),
  };
}

type Times = (number | undefined)[];

function rechecks(s: ControlPlaneState, next: Next, { status, notice }: Report): { polls: Times; deadlines: Times } {
  const { now, workload } = s;
  const outage = (s.initialized && !workload.known ? workload : undefined) ?? etcdOutage(s);
  const waiting = conditionOf({ status }, next.action === 'blocked' ? 'Blocked' : 'Waiting');
  const etcdHealth = conditionOf({ status }, 'EtcdClusterHealthy');
  const poll = (from: number | undefined, rest = REST.wait): number =>
    now + Math.min(POLL_MS.most, Math.max(POLL_MS.least, (now - (from || now)) * rest));
  const since = next.quiet ? outage?.since : Date.parse(waiting?.lastTransitionTime ?? '');

  const polls = [
    notice ? now + NOTICE_RECHECK_MS : undefined,
    next.poll && !(outage && next.code === 'Unreachable') ? poll(since) : undefined,
    // The watcher's probe may never see a failure that this observation saw, and so never report its end.
    outage && poll(outage.since, REST.outage),
    etcdHealth?.status === 'False' ? poll(Date.parse(etcdHealth.lastTransitionTime ?? '')) : undefined,
    s.unread.length > 0 ? now + POLL_MS.most : undefined,
  ];
  const deadlines = [
    next.until,
    next.overdueAt,
    next.action === 'none' ? undefined : now + (isPacedWait(next.code) ? PACED_RECHECK_MS : UNSETTLED_RECHECK_MS),
    ...ORDER.flatMap((rule) => rule.recheckAt?.(s, next) ?? []),
    ...(outage ? graceDeadlines(outage, s) : []),
    // One that expires later than it can is shortened by this observation.
    Math.min(Date.parse(liveIntent(s)?.expiresAt ?? ''), now + 2 * INTENT_LIFE_MS),
    kubeconfigRenewalAt(s.secret('kubeconfig')),
  ];
  return { polls, deadlines };
}

function earliest(times: Times, now: number): number | undefined {
  const coming = times.filter((time): time is number => Number.isFinite(time) && Number(time) > now);
  return coming.length ? Math.min(...coming) : undefined;
}
