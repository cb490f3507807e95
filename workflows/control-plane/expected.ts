import { type Decision, HOUSEKEEPING, hasStepsDue } from '../../src/api/temporal/decision.js';

/** More than a Machine's steps, which follow each other faster than a wake-up may arrive. */
const KEPT = 8;

/**
 * Weighs the decisions that the watcher sends. Its caches may be behind, so one of those only ever picks the next step or
 * wait within an operation. The step plans again on fresh reads.
 */
export class Expectations {
  private actedOn: (string | undefined)[] = [];

  noteStep({ key }: Decision): void {
    this.actedOn = [key, ...this.actedOn].slice(0, KEPT);
  }

  /** The decision to go on with, or undefined when it takes an observation. `crossed`: it came during an activity. */
  weigh(carried: unknown, present: Decision, crossed: boolean): Decision | undefined {
    if (!isDecision(carried) || carried.saga !== present.saga || carried.generation !== present.generation)
      return undefined;
    if (carried.task || present.task) return undefined;
    const { display } = carried;
    // Only a worker knows whether Temporal has the search attributes.
    const searchable = present.display?.searchable ?? false;
    const decision = { ...carried, display: display && { ...display, searchable } };
    // The watcher asks again, with a bare wake-up, if such a step is still due.
    if (hasStepsDue(carried)) return this.actedOn.includes(carried.key) ? present : decision;
    if (!crossed) return decision;
    return carried.key === present.key ? present : undefined;
  }
}

function isDecision(carried: unknown): carried is Decision {
  const { key, next, housekeeping, display, recheckMs = 1 } = (carried ?? {}) as Partial<Decision>;
  if (!Array.isArray(housekeeping) || !housekeeping.every((task) => HOUSEKEEPING.includes(task?.name))) return false;
  const texts = [
    key,
    next?.reason,
    display?.details,
    display?.standing?.state,
    ...housekeeping.map(({ summary }) => summary),
  ];
  return texts.every((text) => typeof text === 'string') && Number.isFinite(recheckMs) && recheckMs > 0;
}
