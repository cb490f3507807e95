import { Client, Connection } from '@temporalio/client';
import { onTestFinished } from 'vitest';
import type { LiveCluster } from './cluster.js';

/** The runs that a query finds in the Temporal of `quorate dev`. They can be used until the test ends. */
export async function runsOf({ dev }: LiveCluster, query?: string) {
  const connection = await Connection.connect({ address: await dev.run('printenv', 'TEMPORAL_ADDRESS') });
  onTestFinished(() => connection.close());
  const client = new Client({ connection });
  const runs = [];
  for await (const { type, workflowId, runId, memo } of client.workflow.list({ query }))
    runs.push({
      type,
      memo,
      history: () => client.workflow.getHandle(workflowId, runId).fetchHistory(),
      erase: () =>
        connection.workflowService.deleteWorkflowExecution({
          namespace: 'default',
          workflowExecution: { workflowId, runId },
        }),
    });
  return runs;
}
