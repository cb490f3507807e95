import type { KubeObject } from '../api/meta.js';
import type { Removal } from '../api/records.js';
import type { Change, Step, StepId } from '../api/temporal/decision.js';
import { argument } from '../api/text.js';
import type { Write } from './write.js';

export interface Next extends Step {
  /** When the wait ends by itself. */
  until?: number;
  /** When the wait began, where the objects show that. Otherwise its condition does. */
  since?: number;
  /** When the wait turns into a block. */
  overdueAt?: number;
  /** No Machine is due to come or go, although the cluster is not well. */
  idle?: boolean;
  /** The Machine that a new one is made like, while a change of the spec has to wait. In an update, the Machine itself. */
  like?: string;
  /** The Secret that a new Machine boots with, if it is a restore's seed. */
  seed?: string;
  /** What to record on the Machine whose member is removed. */
  removal?: Removal;
  /** What it waits for is not watched, so it has to be polled. */
  poll?: boolean;
  /** A read has failed for less than the connection's grace period, so no condition moves. */
  quiet?: boolean;
  /** Control plane annotations that are written together with the intent. */
  annotations?: Record<string, string>;
  /** The policy's workflow cannot tell yet that this step may be taken, so status has to be written first. */
  needsStatusFirst?: boolean;
  /** Asks the workload cluster's own servers to remove the member, in place of a call to etcd. */
  request?: Write;
}

export const NOTHING: Next = { action: 'none', reason: 'The control plane matches its spec.' };

export function wait(code: string, reason: string, timing: Pick<Next, 'since' | 'until' | 'poll'> = {}): Next {
  return { action: 'wait', code, reason, ...timing };
}

export function blocked(code: string, reason: string, timing: Pick<Next, 'poll'> = {}): Next {
  return { action: 'blocked', code, reason, ...timing };
}

export function isChange<S extends StepId>(step: S): step is S & { action: Change } {
  return step.action !== 'none' && step.action !== 'wait' && step.action !== 'blocked';
}

export function sameStep(a: Omit<StepId, 'action'> & { action: string }, b: StepId): boolean {
  const machines = a.action === 'createMachine' || a.machine === b.machine;
  return a.action === b.action && machines && a.memberId === b.memberId && a.failureDomain === b.failureDomain;
}

/** The command, for a person to run. */
export function kubectlDelete({ kind, metadata: { namespace, name } }: KubeObject): string {
  const where = kind === 'Node' ? '' : ` -n ${argument(namespace)}`;
  return `kubectl delete ${kind.toLowerCase()}${where} ${argument(name)}`;
}
