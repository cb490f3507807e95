/** What a workflow and its activities are given: a reference, never an object. */
export interface EntityRef {
  namespace: string;
  name: string;
  uid: string;
}

/** The signal that tells a workflow to reconcile. The watcher may add the `Decision` that it expects. */
export const WAKE = 'wake';

/** The `type` of an activity's failure. A permanent one is not retried within its step. */
export type FailureType = 'Transient' | 'Permanent';

/** Runs inside a workflow task, so a task that Temporal has refused asks again. */
export interface LocalActivities {
  /** The names of Quorate's search attributes that Temporal has. */
  searchAttributes(): Promise<string[]>;
}
