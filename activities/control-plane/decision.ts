import type { Decision } from '../../src/api/temporal/decision.js';
import { explanationOf } from '../../src/control-plane/explain/explanation.js';
import { asMarkdown } from '../../src/control-plane/explain/render.js';
import { standingOf } from '../../src/control-plane/explain/standing.js';
import { liveTask } from '../../src/control-plane/model/task.js';
import { endingsOf } from '../../src/control-plane/order.js';
import type { Plan } from '../../src/control-plane/plan.js';
import { isPlannedOnCaches } from '../../src/control-plane/read/watched.js';
import { digest } from '../../src/objects/compare.js';
import type { StepContext } from './context.js';

/** What the workflow needs of a plan whose status has been written. */
export function decisionOf({ ports, plane, plan }: StepContext, retryAt = Infinity): Decision {
  const { saga, next, housekeeping, status } = plan;
  const task = liveTask(plan.state);
  const planned = isPlannedOnCaches({ ...plane, status }) ? plan.deadlineAt : plan.recheckAt;
  const recheckAt = Math.min(retryAt, planned ?? Infinity);
  const { action, machine, memberId, code, failureDomain, reason } = next;
  return {
    saga,
    next: { action, machine, memberId, code, failureDomain, reason },
    housekeeping: housekeeping.map(({ name, summary, prerequisite }) => ({ name, summary, prerequisite })),
    task: task && { id: task.id, summary: task.summary, phase: task.phase, timeoutMs: task.timeoutMs },
    generation: plane.metadata.generation ?? 0,
    key: keyOf(plan),
    recheckMs: recheckAt === Infinity ? undefined : Math.max(1, Math.ceil(recheckAt - ports.now())),
    display: {
      standing: standingOf(plan),
      endings: endingsOf(plan.state),
      details: asMarkdown(explanationOf(plan)),
      searchable: ports.isSearchable?.() ?? false,
    },
  };
}

export function keyOf({ state, next, housekeeping }: Plan): string {
  // A Machine that is still to be made has a name only while its intent lives.
  const subject = next.action === 'createMachine' ? state.replicas.map(({ name }) => name) : next.machine;
  const parts = [next.action, next.code, subject, next.memberId, housekeeping.map(({ summary }) => summary)];
  return digest(JSON.stringify([state.plane.metadata.generation, parts])).slice(7, 23);
}
