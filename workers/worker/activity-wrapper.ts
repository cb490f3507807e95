import { ApplicationFailure, Context } from '@temporalio/activity';
import type { Logger } from 'pino';
import { failureType, Refusal, retryDelayMs } from '../../activities/failure.js';
import { causeOf } from '../../src/api/cause.js';
import { resultOf, type StepReport, withAttempt } from '../../src/api/temporal/decision.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import type { Metrics, StepOutcome } from '../metrics/metrics.js';

/** Each is a write to Temporal's database, for every activity that waits for a cluster which is down. */
const HEARTBEAT_MS = 2_000;

type Activity = (...args: unknown[]) => Promise<unknown>;

/** Makes plain functions into activities that heartbeat, are logged and timed, and fail with a sorted, secret-free error. */
export function wrapActivities(
  activities: object,
  { namespace, log, metrics }: { namespace?: string; log: Logger; metrics: Metrics },
): Record<string, Activity> {
  const wrap =
    (step: string, run: Activity): Activity =>
    async (...args) => {
      const context = Context.current();
      const ref = args[0] as EntityRef | undefined;
      const began = performance.now();
      function record(outcome: StepOutcome, failure?: object): void {
        const seconds = Math.round(performance.now() - began) / 1000;
        metrics.timeStep(step, outcome, seconds);
        const { workflowExecution, attempt } = context.info;
        const { workflowId, runId } = workflowExecution ?? {};
        // Observations far outnumber the steps that change something.
        const level = failure ? 'warn' : outcome === 'done' && !/observe$/i.test(step) ? 'info' : 'debug';
        const about = { workflowId, runId, namespace: ref?.namespace, name: ref?.name };
        log[level]({ ...about, step, attempt, seconds, ...failure }, `step ${outcome}`);
      }

      const heartbeats = setInterval(() => context.heartbeat(), HEARTBEAT_MS);
      try {
        // Whoever can start a workflow chooses its reference.
        if (namespace && ref?.namespace !== namespace)
          throw new Refusal(`this worker serves only namespace ${namespace}`);
        const result = await run(...args);
        record(resultOf((result ?? 'done') as StepReport) === 'superseded' ? 'superseded' : 'done');
        return withAttempt(result, context.info.attempt);
      } catch (error) {
        const [type, cause] = [failureType(error), causeOf(error)];
        const permanent = type === 'Permanent';
        record('failed', { cause, permanent });
        const nextRetryDelay = retryDelayMs(error);
        throw ApplicationFailure.create({ message: cause, type, nonRetryable: permanent, nextRetryDelay });
      } finally {
        clearInterval(heartbeats);
      }
    };
  return Object.fromEntries(Object.entries(activities).map(([name, run]) => [name, wrap(name, run)]));
}
