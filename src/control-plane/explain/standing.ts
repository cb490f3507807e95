import type { Condition } from '../../api/meta.js';
import { PacedWait } from '../../api/names.js';
import { clusterNameOf } from '../../api/objects.js';
import type { Pacing, Saga, Standing, State } from '../../api/temporal/standing.js';
import { listed } from '../../api/text.js';
import { conditionOf } from '../../objects/conditions.js';
import { holdReasonOf } from '../../rollout-policy/hold.js';
import { pacingOf } from '../../rollout-policy/turn.js';
import { hasDeadVoter, needsRemediation } from '../model/health.js';
import { hasQuorum, isCorrupt, tally } from '../model/quorum.js';
import { SETTLED } from '../model/settled.js';
import { toleranceOf } from '../model/tolerance.js';
import { CERTIFICATE_FIELD, REQUEST_FIELD } from '../model/up-to-date.js';
import { progressNow } from '../operations/pacing/progress.js';
import type { Plan } from '../plan.js';

const TYPE_OF_SAGA: Partial<Record<Saga, string>> = {
  rollout: 'RollingOut',
  remediation: 'Remediating',
  scaleUp: 'ScalingUp',
  scaleDown: 'ScalingDown',
  deletion: 'Deleting',
};

/** `Blocked` or `Waiting`, if either is true. */
export function holdOf(object: { status?: { conditions?: Condition[] } }): Condition | undefined {
  return ['Blocked', 'Waiting'].map((type) => conditionOf(object, type)).find((found) => found?.status === 'True');
}

export function stateOf(hold: Pick<Condition, 'type' | 'reason'>): State {
  if (hold.type === 'Blocked') return 'Blocked';
  return ['Paused', 'RolloutPaused', PacedWait.held].includes(hold.reason ?? '') ? 'Paused' : 'Waiting';
}

/** `hold` is the plan's own, unless the caller knows of a step that keeps failing. */
export function standingOf(plan: Plan, hold = holdOf(plan)): Standing {
  const { state: s, saga, next } = plan;
  const settled = conditionOf(plan, SETTLED);
  // A read that has only just failed moves no other condition.
  const held = settled?.status === 'Unknown' ? { ...settled, type: 'Waiting' } : hold;
  const activity = conditionOf(plan, (saga && TYPE_OF_SAGA[saga]) ?? '');
  const prerequisite = plan.housekeeping.find((task) => task.prerequisite);
  return {
    cluster: clusterNameOf(s.plane),
    version: s.desired.version,
    generation: s.plane.metadata.generation ?? 0,
    state: held ? stateOf(held) : settled?.status === 'True' ? 'Settled' : 'Working',
    saga,
    cause: causeOfSaga(plan),
    reason: held?.reason,
    message: held?.message ?? prerequisite?.summary ?? (settled?.message || next.reason),
    since: held ? held.lastTransitionTime : activity?.status === 'True' ? activity.lastTransitionTime : undefined,
    serving: servingOf(plan),
    etcd: s.etcd?.known ? toleranceOf(tally(s.etcd.value)) : undefined,
    pacing: pacingIn(plan),
    hold: holdReasonOf(s.plane),
  };
}

export function pacingIn({ state: s, next }: Plan): Pacing | undefined {
  return pacingOf(s.policies, s.plane, progressNow(s, next), s.now);
}

/** The API server has just answered a list, which it cannot without etcd. */
function servingOf({ state: s }: Plan): boolean | undefined {
  if (!s.workload.known) return s.holdsData ? undefined : false;
  return !s.etcd?.known || hasQuorum(s.etcd.value);
}

function causeOfSaga({ saga, state: s, next }: Plan): string | undefined {
  const names = (some: { name: string }[]): string => listed(some.map(({ name }) => name));
  const fields = [...new Set([...s.upToDate.values()].flatMap(({ outdated }) => outdated))];
  const reasons: Record<string, string> = {
    'spec.version': `spec.version is now ${s.desired.version}`,
    'spec.rollout.after': 'spec.rollout.after has passed',
    [CERTIFICATE_FIELD]: 'certificates are due for renewal',
    [REQUEST_FIELD]: 'a replacement was asked for',
  };
  const [marked, dead, deleted] = [
    s.replicas.filter(needsRemediation),
    s.active.filter(hasDeadVoter),
    s.replicas.filter(({ deleting }) => deleting),
  ];
  switch (saga) {
    case undefined:
      return undefined;
    case 'initialize':
      return `a new cluster of ${s.desired.version}`;
    case 'rollout':
      return listed(fields.map((field) => reasons[field] ?? `${field} changed`)) || undefined;
    case 'scaleUp':
    case 'scaleDown':
      return `spec.replicas is ${s.desired.replicas}`;
    case 'remediation':
      if (marked.length > 0) return `a health check failed ${names(marked)}`;
      if (dead.length > 0)
        return `the etcd member of ${names(dead)} is ${dead.every(({ member }) => member && isCorrupt(member)) ? 'corrupt' : 'down'}`;
      return deleted.length > 0
        ? `${names(deleted)} was deleted`
        : next.action === 'removeMember'
          ? 'an etcd member has no Machine'
          : 'a Machine is being replaced';
    case 'adoption':
      return `${s.unowned.length} Machines had no owner`;
    case 'deletion':
      return 'the cluster or its control plane was deleted';
  }
}
