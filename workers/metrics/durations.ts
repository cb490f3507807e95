import { Histogram, type Registry } from 'prom-client';
import type { Ending, Saga } from '../../src/api/temporal/standing.js';

export type StepOutcome = 'done' | 'superseded' | 'failed';
export type OperationOutcome = Ending | 'superseded';

const [MINUTE, HOUR, DAY] = [60, 3_600, 86_400];

/** A deletion ends with its workflow, so no run is left to report it. */
const TIMED: Record<Exclude<Saga, 'deletion'>, true> = {
  initialize: true,
  scaleUp: true,
  scaleDown: true,
  rollout: true,
  remediation: true,
  adoption: true,
  defragmentation: true,
  spaceRecovery: true,
  restore: true,
  caRotation: true,
};
const OUTCOMES: OperationOutcome[] = ['done', 'superseded', 'failed', 'abandoned'];

export function stepHistogram(registry: Registry): Histogram<'step' | 'outcome'> {
  return new Histogram({
    name: 'quorate_step_duration_seconds',
    help: 'How long one attempt at a step took',
    labelNames: ['step', 'outcome'],
    // A step's attempts total 30 s at most.
    buckets: [0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30],
    registers: [registry],
  });
}

export function operationHistogram(registry: Registry): Histogram<'operation' | 'outcome'> {
  const histogram = new Histogram({
    name: 'quorate_operation_duration_seconds',
    help: 'How long an operation on a control plane took from when it was due, its waits and holds included',
    labelNames: ['operation', 'outcome'],
    // A paced rollout may wait for days.
    buckets: [15, MINUTE, 5 * MINUTE, 10 * MINUTE, 20 * MINUTE, 40 * MINUTE, HOUR, 2 * HOUR, 6 * HOUR, DAY, 7 * DAY],
    registers: [registry],
  });
  // Operations are rare, and increase() misses the one that a series starts with.
  for (const operation of Object.keys(TIMED)) for (const outcome of OUTCOMES) histogram.zero({ operation, outcome });
  return histogram;
}
