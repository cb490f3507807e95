import { createHash } from 'node:crypto';
import type { EntityRef } from '../api/temporal/messages.js';

/** Temporal's SQL schemas hold no more. A task queue's name stays below 100. */
const MAX_ID_LENGTH = 255;

/** With the task queue in it, since a wake-up would otherwise go to a workflow that only some other instance runs. */
export function workflowId(taskQueue: string, workflowType: string, { namespace, name, uid }: EntityRef): string {
  const under = (one: string): string => `${workflowType}/${namespace}/${one}/${uid}@${taskQueue}`;
  return under(under(name).length > MAX_ID_LENGTH ? shortened(name) : name);
}

/**
 * What stands for a name in an ID that would be too long. It fits beside the longest namespace and task queue, and
 * depends on neither, so that the name alone still finds the workflow. No name in Kubernetes has a tilde.
 */
export function shortened(name: string): string {
  return `${name.slice(0, 28)}~${createHash('sha256').update(name).digest('hex').slice(0, 12)}`;
}
