// `history pool/NAME`
import { Readable } from 'node:stream';
import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { refOf } from '../../api/objects.js';
import type { MachineDeployment } from '../../api/pool.js';
import type { EntityRef } from '../../api/temporal/messages.js';
import { assertNames } from '../../sdk/address.js';
import { shortened } from '../../sdk/workflow-id.js';
import { grouped, readRuns } from './items.js';
import { LISTING_MS } from './listing.js';
import { poolSteps } from './pool-steps.js';
import type { Question, Report, Trail } from './report.js';
import { type Entry, inTimeOrder, reaches, type Step } from './step.js';
import { within } from './temporal.js';
import { stepTable } from './text.js';
import { Trails } from './trails.js';

export function poolReport(
  pool: MachineDeployment,
  { since }: Question,
): Report<Trail & EntityRef & { kind: string }, { entries: Entry[] }> {
  const [ref, trails] = [refOf(pool), new Trails(since)];
  const audit = trails.of(pool);
  return {
    known: { kind: pool.kind, ...ref, audit, notes: trails.notes() },
    warnings: [],
    async read({ client }) {
      const runs = (await runsOfPool(client, ref)).filter(
        ({ closeTime }) => (closeTime?.getTime() ?? Infinity) >= since,
      );
      const steps: Step[][] = [];
      for (const own of grouped(runs, ({ workflowId }) => workflowId).values())
        steps.push(poolSteps(await readRuns(client, own)));
      return { entries: inTimeOrder<Entry>([...audit, ...steps.flat().filter((step) => reaches(step, since))]) };
    },
    lines(_, recorded) {
      const isBare = recorded?.entries.every(({ type }) => type === 'audit');
      const none = `Temporal holds no step of pool ${ref.namespace}/${ref.name}. Only a standalone pool has a workflow.`;
      return [...stepTable([], recorded?.entries ?? audit), ...(isBare ? [none] : [])];
    },
  };
}

/** Oldest first. */
async function runsOfPool(client: Client, { namespace, name, uid }: EntityRef): Promise<WorkflowExecutionInfo[]> {
  assertNames(namespace, name, uid);
  const query = [name, shortened(name)]
    .map((one) => `WorkflowId STARTS_WITH "pool/${namespace}/${one}/${uid}@"`)
    .join(' OR ');
  const runs: WorkflowExecutionInfo[] = await within(client, LISTING_MS, () =>
    Readable.from(client.workflow.list({ query })).toArray(),
  );
  return runs.sort((a, b) => a.startTime.getTime() - b.startTime.getTime());
}
