import type { ControlPlaneStatus } from '../../api/control-plane.js';
import { Annotation, Label } from '../../api/names.js';
import { annotationOf, isDeleting } from '../../api/objects.js';
import { Remediation, recordOf } from '../../api/records.js';
import type { HousekeepingTask, StepFailure } from '../../api/temporal/decision.js';
import type { Saga } from '../../api/temporal/standing.js';
import { listed } from '../../api/text.js';
import {
  conditionOf,
  type DesiredCondition,
  during,
  isTrue,
  newCondition,
  timestamp,
  withConditions,
} from '../../objects/conditions.js';
import { unknownAmong } from '../../objects/last-known.js';
import { isChange, type Next } from '../../objects/step.js';
import { versionCounts } from '../../objects/versions.js';
import { liveIntent, shortenedIntent } from '../machines/intent.js';
import { needsRemediation } from '../model/health.js';
import { hasOldKubelet, runningVersion } from '../model/kubelets.js';
import type { ControlPlaneState, MachineReport, Replica } from '../model/model.js';
import { etcdOutage } from '../model/outage.js';
import { unlessOverdue } from '../model/overdue.js';
import { HANDOVER_CONDITION, isHandedOver } from '../model/pause.js';
import { restampedTask } from '../model/task.js';
import { progressNow } from '../operations/pacing/progress.js';
import { clusterNotice } from './cluster-notice.js';
import { healthConditions } from './health.js';
import { handoverConditions } from './lost-handover.js';
import { isInOutage, machineReport } from './machine.js';
import { settledCondition } from './settled.js';
import { failureNote } from './step-failures.js';
import { legacyStatus } from './v1beta1.js';

export interface Report {
  status: ControlPlaneStatus;
  machines: MachineReport[];
  /** The control plane annotations that have to change. They hold what must outlive a restart or a restore. */
  annotations: Record<string, string | null>;
  /** What to tell the Cluster once the status is written. */
  notice?: string;
}

interface Progress {
  saga?: Saga;
  next: Next;
  housekeeping: HousekeepingTask[];
  advice: string[];
  stepFailures: StepFailure[];
  paused: boolean;
}

const TIMED_BY_REASON = ['Waiting', 'Blocked'];

export function report(s: ControlPlaneState, progress: Progress): Report {
  const { plane, replicas, now } = s;
  const pause = isHandedOver(plane)
    ? []
    : [newCondition('Paused', progress.paused, progress.paused ? 'Paused' : 'NotPaused')];
  const conditions = (desiredConditions: DesiredCondition[]): ControlPlaneStatus['conditions'] =>
    withConditions(
      plane,
      [...desiredConditions, ...pause, ...progressConditions(s, progress), ...handoverConditions(s, progress.next)],
      now,
      TIMED_BY_REASON,
      // Where Quorate runs every control plane, there is no handover to lose.
    ).filter(({ type }) => s.scope !== 'all' || type !== HANDOVER_CONDITION);
  if (progress.paused)
    return { status: { ...plane.status, conditions: conditions([]) }, machines: [], annotations: {} };

  const machines = replicas.map((replica) => machineReport(s, replica));
  // The Machine's own controller will draw the same conclusion from the Node and our conditions, a moment later.
  const counted = (type: string): MachineReport[] =>
    machines.filter(
      ({ replica, desiredConditions }) =>
        isTrue(replica.machine, type) &&
        (conditionOf(replica.node, 'Ready')?.status ?? 'True') === 'True' &&
        !desiredConditions.some((found) => found.status === 'False' && found.type !== 'UpToDate'),
    );
  const ready = counted('Ready');
  const versions = versionCounts(replicas.flatMap((replica) => runningVersion(replica) ?? []));

  const status: ControlPlaneStatus = {
    ...plane.status,
    observedGeneration: plane.metadata.generation,
    initialization: s.initialized ? { controlPlaneInitialized: true } : undefined,
    selector: s.cluster && `${Label.clusterName}=${s.cluster.metadata.name},${Label.controlPlane}`,
    replicas: replicas.length,
    readyReplicas: ready.length,
    availableReplicas: counted('Available').length,
    upToDateReplicas: replicas.filter((replica) => isUpToDate(s, replica)).length,
    version: versions[0]?.version,
    versions: versions.length ? versions : undefined,
    lastRemediation: lastRemediation(s) ?? plane.status?.lastRemediation,
    // What cannot be determined stays as it was, with the generation that it was observed at.
    ...(s.unsure.length > 0 && {
      observedGeneration: plane.status?.observedGeneration,
      upToDateReplicas: lastUpToDate(s),
    }),
    conditions: conditions([...healthConditions(s, machines), ...operationConditions(s, progress.next, ready)]),
  };
  // Upstream's core keeps old conditions on the Cluster for as long as it serves v1beta1.
  if (s.cluster?.status?.deprecated) status.deprecated = legacyStatus(status, progress.next, now);
  const shaped = s.distro.status?.(status, s, machines) ?? status;
  return { status: shaped, machines, annotations: records(s, progress.next), notice: clusterNotice(s, shaped) };
}

function isUpToDate({ upToDate }: ControlPlaneState, replica: Replica): boolean {
  return !upToDate.get(replica)?.outdated.length && !hasOldKubelet(replica);
}

/** The Machines that have gone since may have been the current ones. */
function lastUpToDate({ plane, replicas }: ControlPlaneState): number | undefined {
  const { replicas: total = 0, upToDateReplicas } = plane.status ?? {};
  return upToDateReplicas && Math.max(0, upToDateReplicas - Math.max(0, total - replicas.length));
}

function records(s: ControlPlaneState, next: Next): Report['annotations'] {
  const { plane, workload } = s;
  const etcd = etcdOutage(s);
  const intent = shortenedIntent(liveIntent(s), s.now);
  const task = restampedTask(s);
  const uid = s.initialized && s.clusterUid;
  const wanted = {
    ...(uid && { [Annotation.clusterUid]: uid }),
    ...(task && { [Annotation.task]: task }),
    [Annotation.initialized]: s.initialized ? 'true' : undefined,
    [Annotation.standalone]: s.standalone ? 'true' : undefined,
    [Annotation.progress]: JSON.stringify(progressNow(s, next)),
    [Annotation.unreachableSince]: !workload.known && isInOutage(s) ? timestamp(workload.since) : undefined,
    ...(workload.known && { [Annotation.etcdUnreachableSince]: etcd && timestamp(etcd.since) }),
  };
  const changed = Object.entries(wanted).filter(([name, value]) => annotationOf(plane, name) !== value);
  const changes = isDeleting(plane) ? {} : Object.fromEntries(changed.map(([name, value]) => [name, value ?? null]));
  return intent ? { ...changes, [Annotation.intent]: intent } : changes;
}

function lastRemediation({ plane, replicas }: ControlPlaneState): ControlPlaneStatus['lastRemediation'] {
  const [latest] = [
    recordOf(plane, Annotation.remediationInProgress, Remediation),
    ...replicas.map(({ machine }) => recordOf(machine, Annotation.remediationFor, Remediation)),
  ]
    .filter((record) => record !== undefined)
    .sort((a, b) => Date.parse(b.timestamp) - Date.parse(a.timestamp));
  return latest && { machine: latest.machine, time: latest.timestamp, retryCount: latest.retryCount };
}

function operationConditions(s: ControlPlaneState, next: Next, ready: MachineReport[]): DesiredCondition[] {
  const { replicas, plane } = s;
  const wanted = isDeleting(plane) ? 0 : s.desired.replicas;
  const names = (some: typeof replicas): string => listed(some.map(({ name }) => name));
  const ofAll = (type: string, good: string, others: typeof replicas, problem: string): DesiredCondition =>
    others.length
      ? newCondition(type, false, `Not${good}`, `${problem}: ${names(others)}`)
      : newCondition(type, true, replicas.length ? good : 'NoReplicas');

  const outdated = replicas.filter((replica) => s.upToDate.get(replica)?.outdated.length);
  const fields = new Set(outdated.flatMap((replica) => s.upToDate.get(replica)?.outdated ?? []));
  const unready = replicas.filter((replica) => !ready.some((one) => one.replica === replica));
  const unknown =
    unready.length > 0 && unready.every(({ machine }) => conditionOf(machine, 'Ready')?.status === 'Unknown');
  const lastSeen = unknown ? unknownAmong(replicas.map(({ machine }) => machine))?.sentence : undefined;
  const behind = replicas.filter((replica) => !isUpToDate(s, replica));
  const toRemediate = replicas.filter(needsRemediation);
  const scaling = `Scaling from ${replicas.length} to ${wanted} replicas`;
  const deleting =
    next.code === 'Workers'
      ? 'WaitingForWorkersDeletion'
      : replicas.length
        ? 'WaitingForMachineDeletion'
        : 'DeletionCompleted';
  return [
    newCondition('Initialized', s.initialized, s.initialized ? 'Initialized' : 'NotInitialized'),
    unknown
      ? newCondition('MachinesReady', undefined, 'ReadyUnknown', lastSeen ?? `Readiness unknown: ${names(unready)}`)
      : ofAll('MachinesReady', 'Ready', unready, 'Not ready'),
    ...(s.unsure.length > 0
      ? []
      : [
          ofAll('MachinesUpToDate', 'UpToDate', behind, 'Outdated'),
          during('RollingOut', outdated.length > 0, `${outdated.length} outdated in ${listed([...fields])}`),
        ]),
    during('ScalingUp', replicas.length < wanted, scaling),
    during('ScalingDown', replicas.length > wanted, scaling),
    during('Remediating', toRemediate.length > 0, `A health check has failed ${names(toRemediate)}`),
    during('Deleting', isDeleting(plane), next.reason, deleting),
  ];
}

/** Every wait says what it waits for, since when, and what a person can do. */
function progressConditions(
  s: ControlPlaneState,
  { saga, next, housekeeping, advice, stepFailures, paused }: Progress,
): DesiredCondition[] {
  if (next.quiet && conditionOf(s.plane, 'Waiting')) return [settledCondition(s, saga, next, housekeeping)];
  const failing = (task: { name: string; summary: string }): (StepFailure & { sentence: string })[] =>
    stepFailures
      .filter(({ step }) => step === task.name)
      .map((stepFailure) => ({ ...stepFailure, sentence: failureNote(task.summary, stepFailure.cause) }));

  const [obstacle] = [
    ...housekeeping.filter(({ prerequisite }) => prerequisite),
    ...(isChange(next) ? [{ name: next.action, summary: next.reason }] : []),
  ].flatMap(failing);
  const now: Next = obstacle
    ? unlessOverdue(s, {
        action: obstacle.permanent ? 'blocked' : 'wait',
        code: 'StepFailing',
        reason: obstacle.sentence,
      })
    : next;

  const optionalTasks = housekeeping.filter(({ prerequisite }) => !prerequisite);
  const notes = [...advice, ...optionalTasks.flatMap(failing).map(({ sentence }) => sentence)];
  const advised = notes.length > 0;
  const attention = newCondition('NeedsAttention', advised, advised ? 'Advice' : 'NoAdvice', notes.join('\n'));
  // Housekeeping that keeps failing holds nothing up, so nobody should wait for it.
  const awaited = housekeeping.filter((task) => failing(task).length === 0);
  return [
    during('Waiting', now.action === 'wait', now.reason, now.code),
    during('Blocked', now.action === 'blocked', now.reason, now.code),
    ...(paused ? [] : [attention]),
    settledCondition(s, saga, now, awaited),
  ];
}
