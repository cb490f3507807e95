import type { Operation, Saga } from './standing.js';

/** What is due of a control plane. A pause hides that. */
export type Due = Saga | 'idle' | 'paused';

/** The memo of one run of a control plane's workflow. Continue-as-new hands on none of it. */
export interface RunMemo {
  /** What the run first found due, which says what became of an operation that the run before it left open. */
  opening?: Due;
  operation?: Operation;
}

export interface Look extends Pick<Operation, 'cause' | 'generation'> {
  due: Due;
  at: string;
}

/** The planner names these only once the saga has nothing left to do: no Machine to adopt, to start with, or to replace. */
const ONLY_AFTER: Partial<Record<Saga, Saga[]>> = {
  initialize: ['scaleUp', 'scaleDown', 'rollout', 'remediation'],
  rollout: ['scaleUp', 'scaleDown'],
  remediation: ['scaleUp'],
  adoption: ['initialize', 'scaleUp', 'scaleDown', 'rollout', 'remediation'],
};

/** The same object when the look changes nothing. */
export function memoAfter(memo: RunMemo, { due, cause, generation, at }: Look): RunMemo {
  const { operation } = memo;
  if (operation) {
    const outcome = operation.outcome ? undefined : outcomeOf(operation.saga, due);
    return outcome ? { ...memo, operation: { ...operation, outcome } } : memo;
  }
  const opening = memo.opening && memo.opening !== 'paused' ? memo.opening : due;
  if (due === 'idle' || due === 'paused') return opening === memo.opening ? memo : { opening };
  return { opening, operation: { saga: due, cause, generation, startedAt: at } };
}

/** Undefined while the saga goes on, or may. */
export function outcomeOf(saga: Saga, due: Due): Operation['outcome'] {
  if (due === saga || due === 'paused') return undefined;
  return due === 'idle' || ONLY_AFTER[saga]?.includes(due) ? 'done' : due;
}
