import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { type Address, addressIn, assertNames, type Target, WORKFLOW_TYPE } from './address.js';
import { shortened } from './workflow-id.js';

export interface Run {
  address: Address;
  info: WorkflowExecutionInfo;
}

/** The runs that Temporal lists for a control plane, or without a name for all in a namespace. The list lags a little. */
export async function* runsOf(
  client: Client,
  target: Pick<Target, 'namespace'> & Partial<Target>,
  which: 'all' | 'running' = 'all',
): AsyncGenerator<Run> {
  const { namespace, name } = target;
  assertNames(namespace, ...(name === undefined ? [] : [name]));
  const paths = name === undefined ? [namespace] : [name, shortened(name)].map((one) => `${namespace}/${one}`);
  const named = paths.map((path) => `WorkflowId STARTS_WITH "${WORKFLOW_TYPE}/${path}/"`).join(' OR ');
  const query = which === 'all' ? named : `(${named}) AND ExecutionStatus = "Running"`;
  for await (const info of client.workflow.list({ query })) {
    const written = addressIn(info.workflowId);
    const address = name && written?.name === shortened(name) ? { ...written, name } : written;
    // Some stores match a prefix whatever its case.
    const matches = (key: keyof Target): boolean => target[key] === undefined || target[key] === address?.[key];
    if (address && (['namespace', 'name', 'uid', 'taskQueue'] as const).every(matches)) yield { address, info };
  }
}
