import { Annotation, isPacedWait } from '../api/names.js';
import { hasAnnotation, isDeleting } from '../api/objects.js';
import { INTENT_LIFE_MS, type StepFailure } from '../api/temporal/decision.js';
import type { Saga } from '../api/temporal/standing.js';
import { listed } from '../api/text.js';
import { conditionOf, isTrue } from '../objects/conditions.js';
import { graceDeadlines } from '../objects/last-known.js';
import { type Next, wait } from '../objects/step.js';
import { credentialTasks, finalizerTask, metadataTasks, workloadTasks } from './housekeeping/housekeeping.js';
import { leftoverNodes } from './housekeeping/leftover-nodes.js';
import { deletedAt } from './machines/drain.js';
import { inPlaceTasks } from './machines/in-place.js';
import { assess, isOurOwn } from './model/assess.js';
import { kubeconfigNeeds, kubeconfigRenewalAt, missingCredentials } from './model/credentials.js';
import { hasDeadVoter, needsRemediation } from './model/health.js';
import { liveIntent, underIntent } from './model/intent.js';
import { mayBeMarkedForRestart, mayBeRestarting, restartDeadlines, unlessRestarting } from './model/kubelet-restart.js';
import type { ControlPlaneState, Housekeeping, Observation, Replica } from './model/model.js';
import { etcdOutage } from './model/outage.js';
import { unlessOverdue } from './model/overdue.js';
import { paused } from './model/pause.js';
import { oldKubelets } from './model/settled.js';
import { renewalAt } from './model/up-to-date.js';
import { invalidSpec, misnamed, unbootable, unsupported } from './model/validity.js';
import { adopt } from './operations/adoption.js';
import { tearDown } from './operations/deletion.js';
import { awaitInfrastructure, firstMachine, withoutMachines } from './operations/initialize.js';
import { pacingAdvice, pacingDeadlines } from './operations/pacing/pacing.js';
import { nextWhileRunning } from './order.js';
import { NOTICE_RECHECK_MS } from './status/cluster-notice.js';
import { type Report, report } from './status/status.js';

/** What has to be polled is looked at again after a multiple of its age, within these bounds. */
const POLL_MS = { least: 3_000, most: 60_000 };
/** The watcher reports the end of any but a short outage, and much of a fleet may be out at once. */
const REST = { wait: 1 / 3, outage: 2 };

/** An object can come and go while a watch is broken, so no wait rests on events alone. */
const UNSETTLED_RECHECK_MS = 10 * 60_000;
/** A whole fleet may wait so for days. */
const PACED_RECHECK_MS = 60 * 60_000;

export interface Plan extends Report {
  state: ControlPlaneState;
  saga?: Saga;
  next: Next;
  /** Housekeeping, in order. It comes before the next change. */
  housekeeping: Housekeeping[];
  outdated: { machine: string; fields: string[] }[];
  /** The next time at which the answer may differ although nothing that is watched has changed. */
  recheckAt?: number;
}

interface Course {
  saga?: Saga;
  next: Next;
  housekeeping?: Housekeeping[];
  advice?: string[];
}

/** Every decision about a control plane, as a pure function of what was observed and when. */
export function plan(observation: Observation, stepFailures: StepFailure[] = []): Plan {
  const s = assess(observation);
  const pause = paused(s);
  const { saga, next: step, housekeeping = [], advice = [] }: Course = pause ? { next: pause } : courseOf(s);
  const next = unlessOverdue(s, unlessRestarting(s, step));
  const finalizer = next.code === 'Handover' ? undefined : finalizerTask(s, next);
  const due = finalizer ? [finalizer, ...housekeeping] : housekeeping;
  const reported = report(s, { saga, next, housekeeping: due, advice, stepFailures, paused: pause !== undefined });
  return {
    status: reported.status,
    machines: reported.machines,
    annotations: reported.annotations,
    notice: reported.notice,
    state: s,
    saga,
    next,
    housekeeping: due,
    outdated: s.outdated.map((replica) => ({ machine: replica.name, fields: s.upToDate.get(replica)?.outdated ?? [] })),
    recheckAt: pause ? (next.until ?? next.overdueAt) : recheckAt(s, next, reported),
  };
}

function courseOf(s: ControlPlaneState): Course {
  const { plane, cluster } = s;
  if (isDeleting(plane)) {
    const next = underIntent(s, tearDown(s));
    // Timeouts still reach Machines that are going.
    const going = s.active.length === 0 && next.action === 'wait';
    const housekeeping = going
      ? [...(cluster ? metadataTasks(s, next) : []), ...(s.distro.housekeeping?.(s) ?? [])]
      : [];
    return { saga: 'deletion', next, housekeeping };
  }
  if (!cluster)
    return {
      next: wait('Cluster', 'Waiting for a Cluster to own this control plane. Check its spec.controlPlaneRef.'),
    };
  if (isDeleting(cluster))
    return {
      saga: 'deletion',
      next: wait('ClusterDeletion', `Cluster ${cluster.metadata.name} is being deleted, workers first.`),
    };

  const refusal = misnamed(s);
  if (refusal) return { next: refusal };

  const adoption = adopt(s);
  if (adoption) return { saga: 'adoption', next: underIntent(s, adoption) };
  const saga = sagaOf(s);
  const infrastructure = awaitInfrastructure(s);
  if (infrastructure) return { saga, next: infrastructure };

  const next = underIntent(s, nextStep(s));
  const workload = workloadTasks(s, next);
  return {
    saga,
    next,
    housekeeping: [
      ...credentialTasks(s),
      ...metadataTasks(s, next),
      ...(s.distro.housekeeping?.(s) ?? []),
      ...workload.housekeeping,
      ...inPlaceTasks(s, saga, next),
    ],
    advice: [
      ...workload.advice,
      kubeconfigNeeds(s).advice,
      missingCredentials(s)?.reason,
      invalidSpec(s)?.reason,
      unbootable(s)?.reason,
      unsupported(s)?.reason,
      drift(s),
      oldKubelets(s),
      leftoverNodes(s),
      ...pacingAdvice(s),
    ].filter((sentence): sentence is string => sentence !== undefined && sentence !== next.reason),
  };
}

function nextStep(s: ControlPlaneState): Next {
  const [first, second] = s.replicas;
  if (!first) return missingCredentials(s) ?? withoutMachines(s);
  // A sole Machine that has had a Node holds data, and is under every rule of a running cluster.
  const restored = !s.workload.known && s.holdsData && !(s.answers && isOurOwn(first));
  if (s.initialized || second || restored) return nextWhileRunning(s);
  return (first.deleting ? undefined : missingCredentials(s)) ?? firstMachine(s, first);
}

/** Goes by the management cluster where it can, so that a failed read does not end an operation. */
function sagaOf(s: ControlPlaneState): Saga | undefined {
  const { replicas, active, desired } = s;
  if (!s.initialized) return 'initialize';
  if (replicas.some((replica) => needsRepair(s, replica))) return 'remediation';
  if (replicas.some((replica) => s.upToDate.get(replica)?.outdated.length)) return 'rollout';
  if (s.unsure.length > 0 && isTrue(s.plane, 'RollingOut')) return 'rollout';
  const succeeded = replicas.some((departing) => active.some(({ createdAt }) => createdAt >= deletedAt(departing)));
  if (replicas.length > desired.replicas && !succeeded) return 'scaleDown';
  if (active.length < replicas.length) return 'remediation';
  // While etcd cannot be read, every young Machine lacks a member.
  const joining = s.joining.filter(({ pods }) => s.etcd?.known !== false || !pods.etcd);
  const replacing =
    hasAnnotation(s.plane, Annotation.remediationInProgress) ||
    joining.some(({ machine }) => hasAnnotation(machine, Annotation.remediationFor));
  // The first Machine serves a moment before its Node shows.
  if (replicas.length === 1 && joining.length === 1) return 'initialize';
  if (active.length < desired.replicas || joining.length > 0) return replacing ? 'remediation' : 'scaleUp';
  return s.unmatchedMembers.length > 0 ? 'remediation' : undefined;
}

function needsRepair(s: ControlPlaneState, replica: Replica): boolean {
  if (replica.deleting) return needsRemediation(replica);
  return (
    (needsRemediation(replica) && !mayBeMarkedForRestart(s, replica)) ||
    (hasDeadVoter(replica) && !mayBeRestarting(s, replica))
  );
}

function drift(s: ControlPlaneState): string | undefined {
  const drifted = s.active.filter((replica) => s.upToDate.get(replica)?.drift.length);
  if (drifted.length === 0) return undefined;
  const fields = new Set(drifted.flatMap((replica) => s.upToDate.get(replica)?.drift ?? []));
  return `${listed(drifted.map(({ name }) => name))} was made from this spec, but something has altered it in ${listed([...fields])}. A replacement would be altered too, so none is made.`;
}

function recheckAt(s: ControlPlaneState, next: Next, { status, notice }: Report): number | undefined {
  const { now, workload } = s;
  const outage = (s.initialized && !workload.known ? workload : undefined) ?? etcdOutage(s);
  const waiting = conditionOf({ status }, next.action === 'blocked' ? 'Blocked' : 'Waiting');
  const etcdHealth = conditionOf({ status }, 'EtcdClusterHealthy');
  const poll = (from: number | undefined, rest = REST.wait): number =>
    now + Math.min(POLL_MS.most, Math.max(POLL_MS.least, (now - (from || now)) * rest));
  const since = next.quiet ? outage?.since : Date.parse(waiting?.lastTransitionTime ?? '');

  const deadlines = [
    next.until,
    next.overdueAt,
    notice ? now + NOTICE_RECHECK_MS : undefined,
    next.poll && !(outage && next.code === 'Unreachable') ? poll(since) : undefined,
    next.action === 'none' ? undefined : now + (isPacedWait(next.code) ? PACED_RECHECK_MS : UNSETTLED_RECHECK_MS),
    ...pacingDeadlines(s, next),
    // The watcher's probe may never see a failure that this observation saw, and so never report its end.
    ...(outage ? [poll(outage.since, REST.outage), ...graceDeadlines(outage, s)] : []),
    etcdHealth?.status === 'False' ? poll(Date.parse(etcdHealth.lastTransitionTime ?? '')) : undefined,
    s.unread.length > 0 ? now + POLL_MS.most : undefined,
    // One that expires later than it can is shortened by this pass.
    Math.min(Date.parse(liveIntent(s)?.expiresAt ?? ''), now + 2 * INTENT_LIFE_MS),
    s.desired.rolloutAfter,
    kubeconfigRenewalAt(s.secret('kubeconfig')),
    ...s.replicas.flatMap((replica) => [renewalAt(s, replica), ...restartDeadlines(s, replica)]),
  ].filter((deadline): deadline is number => Number.isFinite(deadline) && Number(deadline) > now);
  return deadlines.length ? Math.min(...deadlines) : undefined;
}
