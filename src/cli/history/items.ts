// The operations in some runs, and on request what happened in and between them.
import { Readable } from 'node:stream';
import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import type { ControlPlane } from '../../api/control-plane.js';
import { refOf } from '../../api/objects.js';
import type { EntityRef } from '../../api/temporal/messages.js';
import type { Run } from '../../sdk/runs.js';
import { activitiesIn } from './activities.js';
import { asAudited } from './ended-waits.js';
import type { ReadRun } from './journal.js';
import { operationsOf, type PastOperation } from './operations.js';
import { planeSteps } from './plane-steps.js';
import { recordOf } from './run-record.js';
import { type Audit, type Entry, inTimeOrder, type RecordedStep, reaches, secondsBetween } from './step.js';
import { AT_ONCE, eventsOf } from './temporal.js';

export interface Item extends PastOperation, EntityRef {
  workflowId: string;
  /** Up to now, for one that has not ended. */
  durationSeconds: number;
  /** It belongs to an object that had this name, and not to the one that has it now. */
  earlierObject: boolean;
  steps?: Entry[];
}

/** An entry in none of its control plane's operations. */
export type Outside = Entry & { controlPlane: EntityRef };

export interface Operations {
  items: Item[];
  entries?: Outside[];
}

export interface Wanted {
  /** Those that exist now. */
  planes: ControlPlane[];
  since: number;
  /** Set where steps are asked for: the audit entries about each of the control planes, by UID. */
  audit?: Map<string, Audit[]>;
}

/** Oldest first. Without steps it reads only the runs that have no memo. */
export async function operationsIn(client: Client, all: Run[], { planes, since, audit }: Wanted): Promise<Operations> {
  const present = new Map(planes.map((plane) => [refOf(plane).uid, plane]));
  const runs = all.toSorted((a, b) => a.info.startTime.getTime() - b.info.startTime.getTime());
  const records = await eachOf(runs, async (run) => ({ ...run, ...(await recordOf(client, run.info, since)) }));
  const items = [...grouped(records, ({ address }) => address.workflowId)].flatMap(([workflowId, own]) => {
    const { namespace, name, uid } = own[0].address;
    return operationsOf(own)
      .filter((operation) => reaches(operation, since))
      .map((operation): Item => {
        const durationSeconds = secondsBetween(operation.startedAt, operation.endedAt);
        return { ...operation, durationSeconds, earlierObject: !present.has(uid), uid, workflowId, namespace, name };
      });
  });
  items.sort((a, b) => Date.parse(a.startedAt) - Date.parse(b.startedAt));
  if (!audit) return { items };

  // A wait that still lasted then may have begun in any run of its operation.
  const shown = new Set(items.flatMap(({ runIds }) => runIds));
  const wanted = runs.filter(({ info }) => shown.has(info.runId) || (info.closeTime?.getTime() ?? Infinity) >= since);
  const byObject = grouped(items, ({ uid }) => uid);
  const entries: Outside[] = [];
  const place = (controlPlane: EntityRef, entry: Entry, origin?: Origin): void => {
    const item = operationAt(byObject.get(controlPlane.uid) ?? [], entry, origin);
    if (item) item.steps?.push(entry);
    else entries.push({ ...entry, controlPlane });
  };
  for (const item of items) item.steps = [];
  for (const [uid, plane] of present) for (const entry of audit.get(uid) ?? []) place(refOf(plane), entry);
  // Only a few workflows' payloads are in memory at a time.
  const workflows = [...grouped(wanted, ({ address }) => address.workflowId).values()];
  const share = Math.max(1, Math.floor(AT_ONCE / workflows.length));
  await eachOf(workflows, async (own) => {
    const { namespace, name, uid } = own[0].address;
    const infos = own.map(({ info }) => info);
    const steps = planeSteps(await readRuns(client, infos, share), present.get(uid));
    for (const { runId, saga, ...step } of steps)
      if (reaches(step, since)) place({ namespace, name, uid }, asAudited(step, audit.get(uid) ?? []), { runId, saga });
  });
  for (const item of items) item.steps &&= inTimeOrder(item.steps);
  return { items, entries: inTimeOrder(entries) };
}

export function readRuns(client: Client, runs: WorkflowExecutionInfo[], atOnce = AT_ONCE): Promise<ReadRun[]> {
  return eachOf(runs, async (run) => ({ ...run, activities: activitiesIn(await eventsOf(client, run)) }), atOnce);
}

type Origin = Pick<RecordedStep, 'runId' | 'saga'>;

/** An operation's first wait is seen a moment before its memo says that it started. */
function operationAt(items: Item[], { at }: Entry, origin?: Origin): Item | undefined {
  return (
    items.find(({ saga, runIds }) => saga === origin?.saga && runIds.includes(origin.runId)) ??
    items.findLast((item) => Date.parse(item.startedAt) <= Date.parse(at) && reaches(item, Date.parse(at)))
  );
}

function eachOf<T, R>(all: T[], work: (one: T) => Promise<R>, concurrency = AT_ONCE): Promise<R[]> {
  return Readable.from(all).map(work, { concurrency }).toArray();
}

export function grouped<T>(all: T[], keyOf: (one: T) => string): Map<string, [T, ...T[]]> {
  const groups = new Map<string, [T, ...T[]]>();
  for (const one of all) if (!groups.get(keyOf(one))?.push(one)) groups.set(keyOf(one), [one]);
  return groups;
}
