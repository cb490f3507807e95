// What v1beta1 clients see as `status.conditions` and the old counters. It only restates the current status.
import type { ControlPlaneStatus } from '../../api/control-plane.js';
import type { Condition, LegacyCondition } from '../../api/meta.js';
import { conditionOf, isTrue, timestamp } from '../../objects/conditions.js';
import type { Next } from '../../objects/step.js';

/** An old condition before it has a time. */
type Old = Omit<LegacyCondition, 'lastTransitionTime'>;

/** Each old type, the new one that it restates, and its reason when that is False. */
const RESTATED = [
  ['Available', 'Initialized', 'WaitingForKubeadmInit'],
  ['CertificatesAvailable', 'CertificatesAvailable', 'CertificatesGenerationFailed'],
  ['MachinesSpecUpToDate', 'MachinesUpToDate', 'RollingUpdateInProgress'],
  ['MachinesReady', 'MachinesReady', 'NotReady'],
  ['ControlPlaneComponentsHealthy', 'ControlPlaneComponentsHealthy', 'ControlPlaneComponentsUnhealthy'],
  ['EtcdClusterHealthy', 'EtcdClusterHealthy', 'EtcdClusterUnhealthy'],
] as const;

const OUTSIDE_READY = ['ControlPlaneComponentsHealthy', 'EtcdClusterHealthy'];

export function legacyStatus(status: ControlPlaneStatus, next: Next, now: number): ControlPlaneStatus['deprecated'] {
  const { replicas = 0, readyReplicas = 0, upToDateReplicas } = status;
  const scaling = ['ScalingUp', 'ScalingDown']
    .map((type) => conditionOf({ status }, type))
    .find((found) => found?.status === 'True');
  const refused = next.action === 'createMachine' && isTrue({ status }, 'Blocked');
  const parts = [
    old('MachinesCreated', refused ? 'False' : 'True', 'MachineGenerationFailed', conditionOf({ status }, 'Blocked')),
    old('Resized', scaling ? 'False' : 'True', scaling?.type, scaling),
    ...RESTATED.flatMap(([type, source, reason]) => {
      const found = conditionOf({ status }, source);
      return found ? old(type, found.status, found.status === 'False' ? reason : found.reason, found) : [];
    }),
  ];
  const counted = parts.filter(({ type }) => !OUTSIDE_READY.includes(type));
  const worst = ['False', 'Unknown'].flatMap((bad) => counted.filter((part) => part.status === bad))[0];
  const ready = worst ? { ...worst, type: 'Ready' } : old('Ready', 'True');
  const last = status.deprecated?.v1beta1;
  return {
    v1beta1: {
      ...last,
      conditions: timed(last?.conditions, [ready, ...parts], now),
      readyReplicas,
      unavailableReplicas: replicas - readyReplicas,
      updatedReplicas: upToDateReplicas,
    },
  };
}

/** A Machine's old conditions, with those of `types` restated from the new ones, or gone where these are gone. */
export function legacyMachineConditions(
  last: LegacyCondition[],
  conditions: Condition[],
  types: string[],
  now: number,
): LegacyCondition[] {
  const present = conditions.filter(({ type }) => types.includes(type));
  const kept = last.filter(({ type }) => !types.includes(type) || present.some((one) => one.type === type));
  const restated = present.map((found) => old(found.type, found.status, found.reason, found));
  return timed(kept, restated, now);
}

function old(type: string, status: Old['status'], reason?: string, source?: Condition): Old {
  if (status === 'True') return { type, status };
  const severity = status === 'False' ? 'Warning' : undefined;
  return { type, status, severity, reason, message: source?.message || undefined };
}

function timed(last: LegacyCondition[] = [], wanted: Old[], now: number): LegacyCondition[] {
  const conditions = [...last];
  for (const condition of wanted) {
    const index = conditions.findIndex(({ type }) => type === condition.type);
    const since = conditions[index]?.status === condition.status ? conditions[index].lastTransitionTime : undefined;
    conditions[index < 0 ? conditions.length : index] = { ...condition, lastTransitionTime: since ?? timestamp(now) };
  }
  return conditions;
}
