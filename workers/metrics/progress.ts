import type { Machine } from '../../src/api/machine.js';
import type { Condition } from '../../src/api/meta.js';
import { Annotation, isPacedWait, PacedWait } from '../../src/api/names.js';
import { annotationOf } from '../../src/api/objects.js';
import type { Group, Summary } from '../../src/control-plane/explain/summary.js';
import { SETTLED } from '../../src/control-plane/model/settled.js';
import { conditionOf } from '../../src/objects/conditions.js';
import { progressOf } from '../../src/rollout-policy/turn.js';

const OPERATIONS = ['Deleting', 'Remediating', 'RollingOut', 'ScalingUp', 'ScalingDown'];
const HOLDS = ['Waiting', 'Blocked', 'StepFailed'];
/** These take hours or days in a change of the CAs that goes well, and have an alert of their own. */
const CA_WAITS = ['CaApproval', 'CaWorkers', 'CaTokens'];
const HEALTH = ['Available', 'MachinesReady', 'EtcdClusterHealthy'];

/**
 * It is stopped on purpose. A gate of its own that stays shut is no such case. A wave's gate stops every later wave, so it
 * has one alert, and not one for each control plane.
 */
export function isResting({ state, reason }: Summary): boolean {
  return state === 'Paused' || CA_WAITS.includes(reason ?? '') || (isPacedWait(reason) && reason !== PacedWait.gate);
}

/**
 * Since when a control plane or a pool has had work to do and got no further. Undefined when it has none.
 * The times come from Kubernetes, so they outlast a restart. `last` is the previous answer, which outlasts the
 * condition or the Machine that it came from.
 */
export function stalledSince(
  group: Group,
  summary: Summary,
  machines: Machine[],
  last: number | undefined,
  now: number,
): number | undefined {
  if (summary.state === 'Settled') return undefined;
  if (isResting(summary)) return now;
  const advances = [...machines.flatMap(advancesOf), ...timesIn([progressOf(group)?.movingSince])];
  return advances.reduce((a, b) => Math.max(a, b), last ?? Math.min(now, ...startTimesOf(group)));
}

/** A hold's time restarts with its reason, so the conditions that go with it are asked as well. */
function startTimesOf(group: Group): number[] {
  const among = (types: string[], good: boolean): Condition[] =>
    types.flatMap((type) => conditionOf(group, type) ?? []).filter(({ status }) => (status === 'True') === good);
  const operations = among(OPERATIONS, true);
  // A Machine may have been unhealthy for long before an operation began.
  const conditions = [...among(HOLDS, true), ...(operations.length > 0 ? operations : among(HEALTH, false))];
  const startTimes = timesIn([
    ...conditions.map(({ lastTransitionTime }) => lastTransitionTime),
    annotationOf(group, Annotation.unreachableSince),
    annotationOf(group, Annotation.etcdUnreachableSince),
    group.metadata.deletionTimestamp,
    group.status?.observedGeneration === undefined ? group.metadata.creationTimestamp : undefined,
  ]);
  // Its time may be that of a pause before the work, so it counts only where nothing else does.
  return startTimes.length > 0
    ? startTimes
    : timesIn(among([SETTLED], false).map(({ lastTransitionTime }) => lastTransitionTime));
}

/** Only a Machine that has joined counts: replacing one failed boot with the next is no progress. Nor is turning ready again. */
function advancesOf(machine: Machine): number[] {
  if (!machine.status?.nodeRef) return [];
  const host = conditionOf(machine, 'InfrastructureReady');
  const { creationTimestamp, deletionTimestamp } = machine.metadata;
  return timesIn([creationTimestamp, deletionTimestamp, host?.status === 'True' ? host.lastTransitionTime : undefined]);
}

function timesIn(texts: (string | undefined)[]): number[] {
  return texts.map((text) => Date.parse(text ?? '')).filter(Number.isFinite);
}
