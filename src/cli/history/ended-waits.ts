// When a rollout goes from one wait to the next, only the watcher may see it. The audit trail knows when some were over.
import { PacedWait } from '../../api/names.js';
import { type Audit, inTimeOrder, type Step, secondsBetween } from './step.js';

/** By a wait's reason: the action that ends it, and the one that begins it again. */
const ACTIONS: Record<string, [ends: Audit['action'], begins: Audit['action']]> = {
  [PacedWait.approval]: ['approve', 'revoke'],
  [PacedWait.halted]: ['endHalt', 'halt'],
  [PacedWait.held]: ['resume', 'hold'],
};

/** Otherwise a rollout that was approved at noon, and began in the night's window, would seem to have waited for its approver. */
export function asAudited(step: Step, audit: Audit[]): Step {
  const [actions, { endedAt }] = [step.type === 'wait' && ACTIONS[step.name ?? ''], step];
  if (!actions || !endedAt) return step;
  const before = inTimeOrder(audit).filter(
    ({ action, at }) => actions.includes(action) && Date.parse(at) <= Date.parse(endedAt),
  );
  // Holds stack.
  const keyOf = ({ object, subject }: Audit): string =>
    step.name === PacedWait.held ? `${object.kind} ${subject}` : '';
  const latest = [...new Map(before.map((entry) => [keyOf(entry), entry])).values()];
  const at = before.at(-1)?.at;
  const isOver = at && Date.parse(at) > Date.parse(step.at) && latest.every(({ action }) => action === actions[0]);
  return isOver ? { ...step, endedAt: at, durationSeconds: secondsBetween(step.at, at) } : step;
}
