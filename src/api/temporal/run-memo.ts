import type { Display } from './decision.js';
import type { OperationMemo, Saga } from './standing.js';

/** What is due of a control plane. A pause hides that. */
export type Due = Saga | 'idle' | 'paused';

/** The memo of one run of a control plane's workflow. Continue-as-new hands on none of it. */
export interface RunMemo {
  /** What the run first found due, which says what became of an operation that the run before it left open. */
  opening?: Due;
  /** As they were then. */
  endings?: Display['endings'];
  operation?: OperationMemo;
}

export interface Observed extends Pick<OperationMemo, 'cause' | 'generation'> {
  due: Due;
  endings?: Display['endings'];
  at: string;
}

/** The planner names these only once the saga has nothing left to do: no Machine to adopt, to start with, or to replace. */
const DONE_ONCE_DUE: Partial<Record<Saga, Saga[]>> = {
  initialize: ['scaleUp', 'scaleDown', 'rollout', 'remediation'],
  rollout: ['scaleUp', 'scaleDown', 'caRotation'],
  remediation: ['scaleUp', 'caRotation'],
  adoption: ['initialize', 'scaleUp', 'scaleDown', 'rollout', 'remediation'],
};

/** The same object when the observation changes nothing. */
export function memoAfter(memo: RunMemo, { due, endings, cause, generation, at }: Observed): RunMemo {
  const { operation } = memo;
  if (operation) {
    const outcome = operation.outcome ? undefined : outcomeOf(operation.saga, due, endings);
    return outcome ? { ...memo, operation: { ...operation, outcome } } : memo;
  }
  const opened =
    memo.opening && (memo.opening !== 'paused' || due === 'paused')
      ? memo
      : { opening: due, ...(endings && { endings }) };
  if (due === 'idle' || due === 'paused') return opened;
  return { ...opened, operation: { saga: due, cause, generation, startedAt: at } };
}

/** Undefined while the saga goes on, or may. */
export function outcomeOf(saga: Saga, due: Due, endings: Display['endings']): OperationMemo['outcome'] {
  if (due === saga || due === 'paused') return undefined;
  return endings?.[saga] ?? (due === 'idle' || DONE_ONCE_DUE[saga]?.includes(due) ? 'done' : due);
}
