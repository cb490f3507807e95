import { causeOf } from '../api/cause.js';
import { MachineDeployments } from '../api/pool.js';
import { isA, type Resource } from '../api/resource.js';
import { plain } from '../api/text.js';
import type { KubeClient } from '../clients/kube/client.js';
import { Informer } from '../clients/kube/informer.js';
import { KubeError } from '../clients/kube/kube.js';
import { DISTROS } from '../control-plane/distros/distros.js';
import type { Group, Summary } from '../control-plane/explain/summary.js';
import type { Settling } from './settling.js';

const MAX_TIMER_MS = 2 ** 31 - 1;
const RECHECK_MS = 2_000;

export interface Evaluation extends Settling {
  /** It depends on more than the object, so it may change with no event. */
  provisional?: boolean;
}

interface Ending {
  outcome: NonNullable<Settling['outcome']> | 'timeout';
  /** The last that was evaluated. */
  group: Group;
  summary: Summary;
}

export function isRefusal(error: unknown): boolean {
  return error instanceof KubeError && [401, 403].includes(error.status);
}

/** Watches one object until `evaluate` gives an outcome, the object goes, or the time is up. */
export async function follow(
  kube: KubeClient,
  first: Group,
  timeoutMs: number | undefined,
  evaluate: (group: Group) => Promise<Evaluation>,
): Promise<Ending> {
  let last = { ...(await evaluate(first)), group: first };
  if (last.outcome) return { ...last, outcome: last.outcome };
  const kinds: Resource<Group>[] = DISTROS.map(({ controlPlanes }) => controlPlanes);
  const resource = kinds.find((kind): boolean => isA(kind, first)) ?? MachineDeployments;
  const { namespace, name, uid } = first.metadata;
  const watching = new AbortController();
  const timers: { timeout?: NodeJS.Timeout; again?: NodeJS.Timeout } = {};
  let judging = Promise.resolve();
  let warned = false;

  return new Promise<Ending>((resolve, reject) => {
    function end(outcome: Ending['outcome']): void {
      watching.abort();
      resolve({ outcome, group: last.group, summary: last.summary });
    }
    function see(group: Group): void {
      judging = judging.then(async () => {
        clearTimeout(timers.again);
        if (watching.signal.aborted) return;
        last = { ...(await evaluate(group)), group };
        if (last.outcome) end(last.outcome);
        else if (last.provisional && !watching.signal.aborted)
          timers.again = setTimeout(() => group === latest && see(group), RECHECK_MS);
      });
      judging.catch(reject);
    }
    function onError(error: unknown): void {
      if (isRefusal(error)) reject(error);
      else if (!warned) console.error(plain(`quorate: the watch has broken, and is tried again: ${causeOf(error)}`));
      warned = true;
    }
    // A list says nothing of an object that went before it.
    async function connect(): Promise<KubeClient> {
      if (!(await kube.get(resource, { namespace, name }))) end('gone');
      return kube;
    }
    let latest = first;
    if (timeoutMs !== undefined && timeoutMs <= MAX_TIMER_MS) timers.timeout = setTimeout(end, timeoutMs, 'timeout');
    const selection = { namespace, fields: { 'metadata.name': name } };
    new Informer(connect, resource, { selection, signal: watching.signal, onError }).onChange(({ after }) => {
      if (!after || after.metadata.uid !== uid) return end('gone');
      warned = false;
      latest = after;
      see(after);
    });
  }).finally(() => {
    watching.abort();
    for (const timer of Object.values(timers)) clearTimeout(timer);
  });
}
