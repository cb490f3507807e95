// Finds a control plane's runs without Temporal's visibility store.
import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import { type Address, addressOf, type Target, taskQueueOf } from '../../sdk/address.js';
import type { Run } from '../../sdk/runs.js';

/** Each run names the one that it continues. A workflow that was restarted names none, so the trail ends there. */
export async function unlistedRuns(
  client: Client,
  ref: Required<Omit<Target, 'taskQueue'>>,
  management: string,
): Promise<Run[]> {
  const queues = [{}, { all: true }, { standalone: true }].flatMap((flags) =>
    [undefined, ref.namespace].map((namespace) => taskQueueOf(management, { ...flags, namespace })),
  );
  return (await Promise.all(queues.map((taskQueue) => trailOf(client, addressOf({ ...ref, taskQueue }))))).flat();
}

async function trailOf(client: Client, address: Address): Promise<Run[]> {
  const { workflowId } = address;
  const runs: Run[] = [];
  let runId: string | undefined;
  do {
    const info = await client.workflow
      .getHandle(workflowId, runId)
      .describe()
      .catch((error: unknown) => (error instanceof WorkflowNotFoundError ? undefined : Promise.reject(error)));
    if (!info) break;
    runs.push({ address, info: { ...info, raw: info.raw.workflowExecutionInfo ?? {} } });
    const { history } = await client.workflowService.getWorkflowExecutionHistory({
      namespace: client.options.namespace,
      execution: { workflowId, runId: info.runId },
      maximumPageSize: 1,
    });
    runId = history?.events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId || undefined;
  } while (runId);
  return runs;
}
