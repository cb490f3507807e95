import type { Condition } from '../../api/meta.js';
import { PacedWait } from '../../api/names.js';
import { clusterNameOf } from '../../api/objects.js';
import type { Pacing, Standing, State } from '../../api/temporal/standing.js';
import { conditionOf } from '../../objects/conditions.js';
import { restraintsOf } from '../../rollout-policy/override.js';
import { pacingOf } from '../../rollout-policy/turn.js';
import { hasQuorum, tally } from '../model/quorum.js';
import { SETTLED } from '../model/settled.js';
import { toleranceOf } from '../model/tolerance.js';
import { progressNow } from '../operations/pacing/progress.js';
import type { Plan } from '../plan.js';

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
  const { state: s, saga, operation, next } = plan;
  const settled = conditionOf(plan, SETTLED);
  // A read that has only just failed moves no other condition.
  const held = settled?.status === 'Unknown' ? { ...settled, type: 'Waiting' } : hold;
  const activity = conditionOf(plan, operation?.condition ?? '');
  const prerequisite = plan.housekeeping.find((task) => task.prerequisite);
  return {
    cluster: clusterNameOf(s.plane),
    version: s.desired.version,
    generation: s.plane.metadata.generation ?? 0,
    state: held ? stateOf(held) : settled?.status === 'True' ? 'Settled' : 'Working',
    saga,
    cause: operation?.cause(s, next),
    progress: operation?.progress?.(s),
    reason: held?.reason,
    message: held?.message ?? prerequisite?.summary ?? (settled?.message || next.reason),
    since: held ? held.lastTransitionTime : activity?.status === 'True' ? activity.lastTransitionTime : undefined,
    serving: servingOf(plan),
    etcd: s.etcd?.known ? toleranceOf(tally(s.etcd.value)) : undefined,
    pacing: pacingIn(plan),
    ...restraintsOf(s),
  };
}

export function pacingIn({ state: s, next }: Plan): Pacing | undefined {
  return pacingOf(s.policies, s, progressNow(s, next), s.now);
}

/** The API server has just answered a list, which it cannot without etcd. */
function servingOf({ state: s }: Plan): boolean | undefined {
  if (!s.workload.known) return s.holdsData ? undefined : false;
  return !s.etcd?.known || hasQuorum(s.etcd.value);
}
