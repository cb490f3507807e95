import { causeOf } from '../../src/api/cause.js';
import type { ControlPlane } from '../../src/api/control-plane.js';
import { Annotation } from '../../src/api/names.js';
import { LongTask, recordOf } from '../../src/api/records.js';
import type { StepResult } from '../../src/api/temporal/decision.js';
import { liveTask } from '../../src/control-plane/model/task.js';
import { observe } from '../../src/control-plane/observe/observation.js';
import { plan } from '../../src/control-plane/plan.js';
import { timestamp } from '../../src/objects/conditions.js';
import { sameStep } from '../../src/objects/step.js';
import { failureType, Refusal } from '../failure.js';
import { assertFresh, type StepContext } from './context.js';

const RECORD = { attempts: 10, pauseMs: 500 };

export type TaskWork = (context: StepContext, task: LongTask, signal?: AbortSignal) => Promise<void>;

/** Does a claimed task's work at most once, and only if the planner would claim the same task on fresh reads. */
export async function runTask(
  context: StepContext,
  id: string,
  works: Partial<Record<string, TaskWork>>,
): Promise<StepResult> {
  const { ports, plane, snapshot } = context;
  const { state, next } = context.plan;
  const task = liveTask(state);
  const work = works[task?.saga ?? ''];
  if (task?.id !== id || task.phase !== 'claimed' || !work || next.code !== 'Task') return 'superseded';
  const { controlPlanes, fieldManager } = state.distro;
  const write = ({ metadata }: ControlPlane, record: LongTask | null): Promise<unknown> => {
    const annotations = { [Annotation.task]: record && JSON.stringify(record) };
    return ports.management.patch(controlPlanes, metadata, { metadata: { annotations } }, { fieldManager });
  };

  const { [Annotation.task]: _, ...annotations } = plane.metadata.annotations ?? {};
  const unclaimed = { ...plane, metadata: { ...plane.metadata, annotations } };
  const management = snapshot.management.map((object) =>
    object.metadata.uid === plane.metadata.uid ? unclaimed : object,
  );
  const again = plan(observe({ ...snapshot, management }, state));
  const due = again.saga === task.saga && sameStep({ ...task, action: 'startTask' }, again.next);
  const safe = due && !again.housekeeping.some(({ prerequisite }) => prerequisite);
  const running: LongTask = { ...task, phase: 'running', at: timestamp(state.now) };
  assertFresh(context);
  // Like a claim, this fails if the control plane has changed since it was read.
  await write(plane, safe ? running : null);
  if (!safe) return 'superseded';

  // Work whose result is lost is done again.
  async function record(end: Pick<LongTask, 'phase' | 'cause' | 'doneAt'>): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      try {
        const latest = await ports.management.get(controlPlanes, plane.metadata);
        if (latest && recordOf(latest, Annotation.task, LongTask)?.id === id)
          await write(latest, { ...running, ...end });
        return;
      } catch (error) {
        if (attempt === RECORD.attempts || failureType(error) === 'Permanent') throw error;
        await ports.sleep(RECORD.pauseMs);
      }
    }
  }
  try {
    assertFresh(context);
    await work(context, running, ports.cancellation?.());
  } catch (error) {
    await record({ phase: 'failed', cause: causeOf(error) });
    // Whether to try again is the planner's to say.
    throw new Refusal(causeOf(error));
  }
  await record({ phase: 'done', doneAt: timestamp(ports.now()) });
  return 'done';
}
