/** What a workflow and its activities are given: a reference, never an object. */
export interface EntityRef {
  namespace: string;
  name: string;
  uid: string;
}

/** The signal that tells a workflow to look again. It carries nothing. */
export const WAKE = 'wake';

/** The `type` of an activity's failure. A permanent one is not retried within its step. */
export type FailureType = 'Transient' | 'Permanent';

/** With the task queue in it, since a wake-up would otherwise go to a workflow that only some other instance runs. */
export function workflowId(taskQueue: string, workflowType: string, { namespace, name, uid }: EntityRef): string {
  return `${workflowType}/${namespace}/${name}/${uid}@${taskQueue}`;
}
