// Turns what a workflow did and saw into one line for each step and each wait.
import type { WorkflowExecutionInfo } from '@temporalio/client';
import type { Saga } from '../../api/temporal/standing.js';
import type { Activity } from './activities.js';
import { inTimeOrder, type RecordedStep, type Step, secondsBetween } from './step.js';

export interface ReadRun extends Pick<WorkflowExecutionInfo, 'runId' | 'closeTime'> {
  status: { name: string };
  activities: Activity[];
}

export interface Wait extends Pick<Step, 'type' | 'name' | 'message' | 'machine'> {
  /** When its condition says that it began. */
  since?: string;
}

const iso = (ms: number): string => new Date(ms).toISOString();

export class Journal {
  /** The run and the operation that new lines belong to. */
  runId = '';
  saga?: Saga;
  private readonly lines: RecordedStep[] = [];
  /** With how long each of its messages has stood. */
  private open?: { line: RecordedStep; stood: Map<string, number> };
  private seenAt?: number;
  private seenSaga?: Saga;

  /** An observation, with the wait that it has found. */
  saw(at: number, wait?: Wait): void {
    const { open, seenAt = at } = this;
    const isSameSaga = this.seenSaga === this.saga;
    const isSame = open && wait && keyOf(open.line) === keyOf(wait) && isSameSaga;
    // The watcher may have found it long before the workflow did. A condition's time is in whole seconds.
    const since = Date.parse(wait?.since ?? '');
    const from = !isSame && isSameSaga && since + 1_000 < at ? Math.max(since, seenAt) : at;
    if (!isSame) this.endWait(from);
    else open.stood.set(open.line.message, (open.stood.get(open.line.message) ?? 0) + at - seenAt);
    [this.seenAt, this.seenSaga] = [at, this.saga];
    if (!wait) return;
    const { since: _, ...shown } = wait;
    this.open ??= { line: this.add({ ...shown, at: iso(from), outcome: 'running' }), stood: new Map() };
    this.open.line.message = wait.message;
  }

  /** What the object has shown from that second on. The watcher begins and ends some waits without the workflow. */
  shows(since: number, wait?: Wait): void {
    const { open, seenAt = Infinity } = this;
    if (open && wait && open.line.name === wait.name) open.line.message = wait.message;
    else if (since + 1_000 > seenAt) this.saw(Math.max(since, seenAt), wait);
  }

  /** A wait that has ended keeps the message that stood longest. */
  endWait(at: number, outcome: Step['outcome'] = 'done'): void {
    if (!this.open) return;
    const { line, stood } = this.open;
    stood.set(line.message, (stood.get(line.message) ?? 0) + at - (this.seenAt ?? at));
    const [[message] = [line.message]] = [...stood].sort(([, a], [, b]) => b - a);
    Object.assign(line, { message, outcome, endedAt: iso(at) });
    this.open = undefined;
  }

  /** A step that fails again in the same way stays one line. */
  did(activity: Activity, message: string, machine?: string, skipped = false): void {
    const { name, at, endedAt, failed, failure, attempts } = activity;
    const ended = endedAt === undefined ? undefined : iso(endedAt);
    const outcome = failed ? 'failed' : !ended ? 'running' : skipped ? 'skipped' : 'done';
    const last = this.lines.findLast(
      (line) => line.type === 'step' && (line.name === name || line.outcome !== 'failed'),
    );
    const isRepeat = last?.name === name && last.message === message && last.failure === failure;
    if (failed && isRepeat && last.outcome === 'failed' && last.saga === this.saga)
      Object.assign(last, { endedAt: ended, attempts: (last.attempts ?? 1) + attempts });
    else {
      const more = { endedAt: ended, machine, attempts: attempts > 1 ? attempts : undefined, failure };
      this.add({ type: 'step', at: iso(at), name, message, outcome, ...more });
    }
  }

  /** Only a wait outlives its run, and only into one that continues it. */
  endRun({ status, closeTime }: ReadRun): void {
    if (!closeTime) return;
    if (status.name !== 'CONTINUED_AS_NEW')
      this.endWait(closeTime.getTime(), status.name === 'COMPLETED' ? 'done' : 'interrupted');
    for (const line of this.lines)
      if (line.type === 'step' && line.outcome === 'running')
        Object.assign(line, { outcome: 'interrupted', endedAt: closeTime.toISOString() });
  }

  steps(): RecordedStep[] {
    return inTimeOrder(this.lines).map((line) => ({ ...line, durationSeconds: secondsBetween(line.at, line.endedAt) }));
  }

  private add(step: Omit<Step, 'durationSeconds'>): RecordedStep {
    const line = { ...step, durationSeconds: 0, runId: this.runId, saga: this.saga };
    this.lines.push(line);
    return line;
  }
}

/** Without a reason, a wait is known by its message up to the details. */
function keyOf({ type, name, message, machine }: Wait): string {
  return [type, name ?? message.split(/ \(|[:.](?: |$)/)[0], machine].join();
}
