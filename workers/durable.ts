import { ApplicationFailure, Context } from '@temporalio/activity';
import { failureType, Refusal } from '../activities/failure.js';
import { causeOf } from '../src/api/cause.js';
import type { EntityRef } from '../src/api/messages.js';

const HEARTBEAT_MS = 1_000;

/** Makes plain functions into activities that heartbeat, and that fail with a sorted, secret-free error. */
export function durable(
  activities: object,
  namespace?: string,
): Record<string, (...args: unknown[]) => Promise<unknown>> {
  const wrap =
    (run: (...args: unknown[]) => Promise<unknown>) =>
    async (...args: unknown[]): Promise<unknown> => {
      const context = Context.current();
      const beating = setInterval(() => context.heartbeat(), HEARTBEAT_MS);
      try {
        // Whoever can start a workflow chooses its reference.
        if (namespace && (args[0] as EntityRef | undefined)?.namespace !== namespace)
          throw new Refusal(`this worker serves only namespace ${namespace}`);
        return await run(...args);
      } catch (error) {
        const type = failureType(error);
        throw ApplicationFailure.create({ message: causeOf(error), type, nonRetryable: type === 'Permanent' });
      } finally {
        clearInterval(beating);
      }
    };
  return Object.fromEntries(Object.entries(activities).map(([name, run]) => [name, wrap(run)]));
}
