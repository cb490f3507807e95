// A pool's steps and waits. Its workflow knows no operations, and gives a wait no reason but its text.
import type { RoleStatus } from '../../api/temporal/standalone.js';
import { Journal, type ReadRun } from './journal.js';
import type { Step } from './step.js';

const AT_REST = /^(\d+) of \1 Machines are available$/;

/** `runs` are oldest first. */
export function poolSteps(runs: ReadRun[]): Step[] {
  const journal = new Journal();
  for (const run of runs) {
    let status: RoleStatus | undefined;
    for (const activity of run.activities.filter(({ name }) => name !== 'poolReportFailure')) {
      const { name, at, endedAt = at, failed, summary = name } = activity;
      const step = name.replace(/^pool(.)/, (_, first: string) => first.toLowerCase());
      if (step !== 'observe') journal.did({ ...activity, name: step }, status?.step?.summary ?? summary);
      else if (failed) journal.did({ ...activity, name: step }, 'Observe the pool');
      status = activity.result as RoleStatus | undefined;
      if (!status) continue;
      const waits = !status.gone && !status.step && !AT_REST.test(status.state);
      journal.saw(endedAt, waits ? { type: 'wait', message: status.state } : undefined);
    }
    journal.endRun(run);
  }
  return journal.steps().map(({ runId: _, saga: __, ...step }) => step);
}
