import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { type Address, addressIn, assertNames, type Target, WORKFLOW_TYPE } from './address.js';
import { shortened } from './workflow-id.js';

export interface Run {
  address: Address;
  info: WorkflowExecutionInfo;
}

/** The runs that Temporal lists for a control plane, for a namespace, or for all. The list lags a little. */
export async function* runsOf(
  client: Client,
  target: Partial<Target>,
  which: 'all' | 'running' = 'all',
): AsyncGenerator<Run> {
  const { namespace, name } = target;
  assertNames(...[namespace, name].filter((one) => one !== undefined));
  const inNamespace = name === undefined ? [''] : [name, shortened(name)].map((one) => `${one}/`);
  const paths = namespace === undefined ? [''] : inNamespace.map((path) => `${namespace}/${path}`);
  const named = paths.map((path) => `WorkflowId STARTS_WITH "${WORKFLOW_TYPE}/${path}"`).join(' OR ');
  const query = which === 'all' ? named : `(${named}) AND ExecutionStatus = "Running"`;
  for await (const info of client.workflow.list({ query })) {
    const written = addressIn(info.workflowId);
    const address = name && written?.name === shortened(name) ? { ...written, name } : written;
    // Some stores match a prefix whatever its case.
    const matches = (key: keyof Target): boolean => target[key] === undefined || target[key] === address?.[key];
    if (address && (['namespace', 'name', 'uid', 'taskQueue'] as const).every(matches)) yield { address, info };
  }
}
