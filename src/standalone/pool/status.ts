import { Machines } from '../../api/machine.js';
import type { LabelSelector } from '../../api/meta.js';
import { isDeleting } from '../../api/objects.js';
import { type MachineDeployment, type MachineSet, MachineSets } from '../../api/pool.js';
import { listed } from '../../api/text.js';
import {
  conditionOf,
  type DesiredCondition,
  during,
  isFalse,
  isTrue,
  newCondition,
  withConditions,
} from '../../objects/conditions.js';
import { unknownAmong } from '../../objects/last-known.js';
import type { Next } from '../../objects/step.js';
import { versionCounts } from '../../objects/versions.js';
import type { Effect } from '../plan.js';
import { statusPatch } from '../status-patch.js';
import { selectorOf } from './spec.js';
import { namesOf, type PoolState, type Worker } from './state.js';

// Readiness is taken from the Machines, whose conditions stand through an outage. Being up to date is worked out from
// the spec that was just read, so a new generation never appears beside the old one's count.

type Report = { status: MachineDeployment['status']; desiredConditions: DesiredCondition[] };

export function poolStatus(poolState: PoolState, held: Next | undefined): Report {
  const { pool, workers, limits } = poolState;
  const wanted = isDeleting(pool) ? 0 : limits.replicas;
  const counts = countsOf(workers);
  const outdated = workers.filter((worker) => worker.outdated.length > 0);
  const fields = new Set(outdated.flatMap((worker) => worker.outdated));
  const faulty = workers.filter(({ fault }) => fault).map(({ name, fault }) => `${name} (${fault?.reason})`);
  const standing = (type: string, action: Next['action']): DesiredCondition =>
    during(type, held?.action === action, held?.reason, held?.code);
  return {
    status: {
      ...counts,
      observedGeneration: pool.metadata.generation,
      selector: selectorText(selectorOf(pool)),
      phase: workers.length < wanted ? 'ScalingUp' : workers.length > wanted ? 'ScalingDown' : 'Running',
    },
    desiredConditions: [
      availability(poolState, counts.availableReplicas),
      ...groupConditions(workers, wanted),
      during('RollingOut', outdated.length > 0, `${outdated.length} outdated in ${listed([...fields])}`),
      during('Remediating', faulty.length > 0, `To be replaced: ${listed(faulty)}`),
      standing('Waiting', 'wait'),
      standing('Blocked', 'blocked'),
    ],
  };
}

/** The status writes for the pool's sets and Machines. */
export function reportsOf({ sets, workers, now }: PoolState): Effect[] {
  const ofSet = (set: MachineSet): Effect | undefined => {
    const own = workers.filter((worker) => worker.set === set);
    return statusPatch(MachineSets, set, {
      ...countsOf(own),
      observedGeneration: set.metadata.generation,
      selector: selectorText(set.spec.selector),
      conditions: withConditions(set, groupConditions(own, set.spec.replicas ?? 0), now),
    });
  };
  const ofMachine = ({ machine, outdated, deleting }: Worker): Effect | undefined => {
    const upToDate =
      outdated.length > 0
        ? newCondition('UpToDate', false, 'NotUpToDate', `Outdated in ${listed(outdated)}`)
        : newCondition('UpToDate', true, 'UpToDate');
    const recovered = isTrue(machine, 'HealthCheckSucceeded') && isFalse(machine, 'OwnerRemediated');
    const last = conditionOf(machine, 'UpToDate');
    if (deleting || (!recovered && last?.status === upToDate.status && (last.message ?? '') === upToDate.message))
      return undefined;
    const conditions = withConditions(machine, [upToDate], now);
    return statusPatch(Machines, machine, {
      conditions: conditions.filter(({ type }) => !(recovered && type === 'OwnerRemediated')),
    });
  };
  return [...sets.map(ofSet), ...workers.map(ofMachine)].filter((effect) => effect !== undefined);
}

function countsOf(workers: Worker[]): MachineSet['status'] & { availableReplicas: number } {
  const count = (type: string): number =>
    workers.filter(({ machine, deleting }) => !deleting && isTrue(machine, type)).length;
  const running = workers.flatMap(
    ({ machine }) => machine.status?.nodeInfo?.kubeletVersion || machine.spec.version || [],
  );
  const versions = versionCounts(running);
  return {
    replicas: workers.length,
    readyReplicas: count('Ready'),
    availableReplicas: count('Available'),
    upToDateReplicas: workers.filter(({ outdated }) => outdated.length === 0).length,
    versions: versions.length ? versions : undefined,
  };
}

function availability({ pool, live, limits: { floor } }: PoolState, available: number): DesiredCondition {
  if (isDeleting(pool)) return newCondition('Available', false, 'NotAvailable', 'The pool is being deleted');
  if (available >= floor) return newCondition('Available', true, 'Available');
  const unknown = unknownAmong(live.map(({ machine }) => machine));
  if (unknown && available + unknown.replicas >= floor)
    return newCondition('Available', undefined, 'ConnectionDown', unknown.sentence);
  return newCondition('Available', false, 'NotAvailable', `${available} available, and at least ${floor} should be`);
}

function groupConditions(workers: Worker[], wanted: number): DesiredCondition[] {
  const ofAll = (type: string, good: string, others: Worker[], problem: string): DesiredCondition =>
    others.length > 0
      ? newCondition(type, false, `Not${good}`, `${problem}: ${namesOf(others)}`)
      : newCondition(type, true, workers.length > 0 ? good : 'NoReplicas');
  const unknown = unknownAmong(workers.map(({ machine }) => machine));
  const unready = workers.filter(({ machine }) => !isTrue(machine, 'Ready'));
  const old = workers.filter(({ outdated }) => outdated.length > 0);
  const scaling = `Scaling from ${workers.length} to ${wanted} replicas`;
  return [
    unknown
      ? newCondition('MachinesReady', undefined, 'ReadyUnknown', unknown.sentence)
      : ofAll('MachinesReady', 'Ready', unready, 'Not ready'),
    ofAll('MachinesUpToDate', 'UpToDate', old, 'Outdated'),
    during('ScalingUp', workers.length < wanted, scaling),
    during('ScalingDown', workers.length > wanted, scaling),
  ];
}

/** As the scale subresource shows it. */
function selectorText({ matchLabels = {}, matchExpressions = [] }: LabelSelector): string {
  return [
    ...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`),
    ...matchExpressions.map(({ key, operator, values = [] }) => {
      if (operator === 'Exists' || operator === 'DoesNotExist') return operator === 'Exists' ? key : `!${key}`;
      return `${key} ${operator.toLowerCase()} (${values.join()})`;
    }),
  ]
    .sort()
    .join();
}
