import type { Ending, Saga } from '../../api/temporal/standing.js';
import type { Next } from '../../objects/step.js';
import type { ControlPlaneState, Housekeeping } from './model.js';

/** One entry of `order.ts`. The first one that gives a step decides it. */
export interface Rule {
  next?(s: ControlPlaneState): Next | undefined;
  /** While it decides the step, no housekeeping is done but its own. */
  exclusive?: boolean;
  /** Asked whether or not it is due, like the two below. */
  housekeeping?(s: ControlPlaneState, next: Next, saga: Saga | undefined): Housekeeping[];
  /** What holds nothing up, but should be seen to. */
  advice?(s: ControlPlaneState): (string | undefined)[];
  /** When its answers may change with time alone. */
  recheckAt?(s: ControlPlaneState, next: Next): (number | undefined)[];
}

/** A rule with a saga of its own, which has to take every step that may be planned while the operation is due. */
export interface Operation extends Rule {
  name: Saga;
  /** The first operation that is due names the saga. Without this, one is due only while it decides the step or has a task. */
  due?(s: ControlPlaneState): boolean;
  /** For one that a person asks for. While it is `open`, it names the saga if no other is due. */
  status?(s: ControlPlaneState): 'open' | Ending;
  /** Why it is due. */
  cause(s: ControlPlaneState, next: Next): string | undefined;
  /** Such as "Machine 2 of 3". Undefined where a failed read leaves it open. */
  progress?(s: ControlPlaneState): string | undefined;
  /** The condition that is true while it runs. */
  condition?: string;
}
