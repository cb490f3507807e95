// How `history` talks to Temporal.
import { Client, Connection, isGrpcServiceError, type WorkflowExecutionInfo } from '@temporalio/client';
import { WorkflowNotFoundError } from '@temporalio/common';
import type { History } from '@temporalio/common/proto-utils';
import type { TemporalTarget } from '../../../workers/temporal.js';
import { causeOf } from '../../api/cause.js';

const FIRST_ANSWER_MS = 5_000;
const ONE_RUN_MS = 60_000;
export const AT_ONCE = 8;

export interface Temporal {
  client: Client;
  retentionSeconds: number;
}

export async function withTemporal<T>(target: TemporalTarget, work: (temporal: Temporal) => Promise<T>): Promise<T> {
  // Without the client's own retries, a refused connection fails at once.
  const connection = Connection.lazy({ ...target.connection, interceptors: [] });
  const client = new Client({ connection, namespace: target.namespace });
  try {
    const { config } = await within(client, FIRST_ANSWER_MS, () =>
      client.workflowService.describeNamespace({ namespace: target.namespace }),
    );
    return await work({ client, retentionSeconds: Number(config?.workflowExecutionRetentionTtl?.seconds ?? 0) });
  } catch (error) {
    const details = refusalIn(error);
    if (details === undefined) throw error;
    throw new Error(
      `cannot read the history from Temporal at ${target.connection.address}: ${causeOf(details)}\nThe commands status, explain and wait need only Kubernetes.`,
    );
  } finally {
    await connection.close();
  }
}

export function within<T>(client: Client, ms: number, work: () => Promise<T>): Promise<T> {
  return client.withDeadline(Date.now() + ms, work);
}

/** What gRPC has said, if the error is one of its own. */
export function refusalIn(error: unknown): string | undefined {
  return [error, (error as Error).cause].find(isGrpcServiceError)?.details;
}

export function eventsOf(client: Client, { workflowId, runId }: WorkflowExecutionInfo): Promise<History> {
  return (
    within(client, ONE_RUN_MS, () => client.workflow.getHandle(workflowId, runId).fetchHistory())
      // Retention may have taken it since it was listed.
      .catch((error: unknown) => (error instanceof WorkflowNotFoundError ? {} : Promise.reject(error)))
  );
}
