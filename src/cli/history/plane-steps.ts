// A control plane's steps and waits, from the decisions and the activities of its workflow.
import type { ControlPlane } from '../../api/control-plane.js';
import type { Condition } from '../../api/meta.js';
import { CHANGES, type Decision, type HousekeepingTask, type StepId } from '../../api/temporal/decision.js';
import { holdOf } from '../../control-plane/explain/standing.js';
import { conditionOf } from '../../objects/conditions.js';
import type { Activity } from './activities.js';
import { Journal, type ReadRun, type Wait } from './journal.js';
import type { RecordedStep } from './step.js';

/** Some stored decisions have their housekeeping under another key. */
type Stored = Omit<Decision, 'housekeeping'> & Partial<Record<'housekeeping' | 'chores', HousekeepingTask[]>>;

/** `runs` are one workflow's, oldest first. `plane` is the object as it is now. */
export function planeSteps(runs: ReadRun[], plane?: ControlPlane): RecordedStep[] {
  const journal = new Journal();
  for (const run of runs) {
    journal.runId = run.runId;
    let decision: Stored | undefined;
    for (const activity of run.activities) {
      const { name, at, endedAt = at, failed, result } = activity;
      const report = result as { result?: string; decision?: Stored } | string | undefined;
      const [outcome, after] = typeof report === 'string' ? [report] : [report?.result, report?.decision];
      const isChange = CHANGES.some((change) => change === name);
      const { machine } = (isChange ? (activity.input as StepId | undefined) : undefined) ?? {};
      // No wait lasts through a change.
      if (isChange) for (const time of [at, endedAt]) journal.saw(time);
      if (name !== 'observe' || failed)
        journal.did(activity, messageOf(activity, machine, decision), machine, outcome === 'superseded');

      const next = name === 'observe' ? (result as Stored | null | undefined) : after;
      if (!next) continue;
      // A run ends with the decision that names another operation, whose wait the next run finds.
      const isLast = decision?.saga !== undefined && decision.saga !== next.saga;
      journal.saga = next.saga;
      journal.saw(endedAt, isLast ? undefined : waitOf(next));
      decision = next;
    }
    journal.endRun(run);
  }
  const present = plane && (holdOf(plane) ?? lastEnded(plane));
  if (present && runs.at(-1)?.status.name === 'RUNNING') {
    const { type, status, reason: name, message = '', lastTransitionTime = '' } = present;
    const wait: Wait = { type: type === 'Blocked' ? 'blocked' : 'wait', name, message };
    journal.shows(Date.parse(lastTransitionTime), status === 'True' ? wait : undefined);
  }
  return journal.steps();
}

function lastEnded(plane: ControlPlane): Condition | undefined {
  const [waiting, blocked] = [conditionOf(plane, 'Waiting'), conditionOf(plane, 'Blocked')];
  return (blocked?.lastTransitionTime ?? '') > (waiting?.lastTransitionTime ?? '') ? blocked : waiting;
}

function waitOf({ next: { action, code, reason, machine }, display }: Stored): Wait | undefined {
  if (action !== 'wait' && action !== 'blocked') return undefined;
  const { reason: shown, since } = display?.standing ?? {};
  return { type: action, name: code ?? shown, message: reason, machine, since: shown === code ? since : undefined };
}

/** A step that the watcher has asked for is in no decision that an activity returned. */
function messageOf({ name, summary }: Activity, machine: string | undefined, decision: Stored | undefined): string {
  const { next, housekeeping = decision?.chores } = decision ?? {};
  const isNext = next?.action === name && (machine === undefined || next.machine === machine);
  const decided = isNext ? next.reason : housekeeping?.find((task) => task.name === name)?.summary;
  return decided ?? summary?.split(' | ').at(-1) ?? name;
}
