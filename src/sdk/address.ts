import { serviceName, taskQueueName } from '../api/temporal/task-queue.js';
import { workflowId } from './workflow-id.js';

export const WORKFLOW_TYPE = 'controlPlane';

/** A control plane object. Its namespace and name find a workflow that runs; to start one takes all four. */
export interface Target {
  namespace: string;
  /** Its own name, and not its Cluster's. */
  name: string;
  /** Its `metadata.uid`, which tells it from an earlier object of the same name. */
  uid?: string;
  /** See `taskQueueOf`. */
  taskQueue?: string;
}

export interface Address extends Required<Target> {
  workflowId: string;
}

/** The task queue of `quorate run` with these flags, in the management cluster whose `kube-system` has this UID. */
export function taskQueueOf(
  kubeSystemUid: string,
  { standalone, all, namespace }: { standalone?: boolean; all?: boolean; namespace?: string } = {},
): string {
  if (!/^[\da-f]{8}-[\da-f]{4}/.test(kubeSystemUid))
    throw new TypeError(`${JSON.stringify(kubeSystemUid)} is not the UID of a namespace`);
  return taskQueueName(serviceName({ standalone, all }), kubeSystemUid, namespace);
}

/** The part of a task queue that stands for the management cluster. */
export function managementOf(taskQueue: string): string | undefined {
  return taskQueue.match(/@([^/]+)/)?.[1];
}

export function addressOf({ namespace, name, uid, taskQueue }: Required<Target>): Address {
  const ref = { namespace, name, uid };
  return { ...ref, taskQueue, workflowId: workflowId(taskQueue, WORKFLOW_TYPE, ref) };
}

/** Undefined for the ID of any other workflow. The name is as the ID has it, and so may be shortened. */
export function addressIn(id: string): Address | undefined {
  const [, type, namespace, name, uid, taskQueue] = id.match(/^([^/]+)\/([^/]+)\/([^/]+)\/([^/@]+)@(.+)$/) ?? [];
  const whole = type === WORKFLOW_TYPE && namespace && name && uid && taskQueue;
  return whole ? addressOf({ namespace, name, uid, taskQueue }) : undefined;
}

export function isKubernetesName(text: string): boolean {
  return /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/.test(text);
}

/** Temporal's stores each escape quotes and backslashes in their own way, so none may reach a query. No name has one. */
export function assertNames(...names: string[]): void {
  for (const name of names)
    if (typeof name !== 'string' || !isKubernetesName(name))
      throw new TypeError(`${JSON.stringify(name)} is not a name in Kubernetes`);
}
