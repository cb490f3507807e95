import { setTimeout as sleep } from 'node:timers/promises';
import { underPolicies } from '../../activities/pacing/requests.js';
import { causeOf } from '../api/cause.js';
import { Machines } from '../api/machine.js';
import { Label } from '../api/names.js';
import { MachineDeployments } from '../api/pool.js';
import { isA } from '../api/resource.js';
import type { KubeClient } from '../clients/kube/client.js';
import { type Group, machinesBy, type Summary } from '../control-plane/explain/summary.js';
import { timestamp } from '../objects/conditions.js';
import { restraintsOf } from '../rollout-policy/override.js';
import { pacingOf, progressOf } from '../rollout-policy/turn.js';
import { ageOf } from './duration.js';
import { type Evaluation, follow, isRefusal } from './follow.js';
import { InputError } from './input-error.js';
import { type KubeOptions, withManagement } from './management.js';
import { type OutputOptions, print, printLines, printWarning } from './output.js';
import { waitForPolicy } from './policy/wait.js';
import { type Settling, settlingOf, unobserved } from './settling.js';
import { findGroup, isPolicyName } from './target.js';

/** The outcome is known by then, and an API server that is away must not keep it back. */
const POLICIES_MS = 2_000;

interface WaitOptions extends KubeOptions, OutputOptions {
  generation?: number;
  /** In milliseconds. */
  timeout?: number;
  whileBlocked?: boolean;
  wave?: string;
}

export async function waitCommand(name: string, options: WaitOptions): Promise<void> {
  if (isPolicyName(name)) return waitForPolicy(name, options);
  if (options.wave !== undefined) throw new InputError('--wave goes with policy/NAME');
  await withManagement(options, async ({ kube, namespace }) => {
    const first = await findGroup(kube, namespace, name);
    const generation = options.generation ?? first.metadata.generation ?? 0;
    let told = '';
    const { outcome, group, summary } = await follow(kube, first, options.timeout, async (seen) => {
      const settling = await confirmed(kube, seen, settlingOf(seen, generation));
      const line = lineOf(settling.summary, seen.metadata.generation);
      if (options.output === 'text' && line !== told) printLines([`${timestamp(Date.now())}  ${line}`]);
      told = line;
      return settling.outcome === 'blocked' && options.whileBlocked ? { summary: settling.summary } : settling;
    });

    const title = `${summary.kind} ${namespace}/${summary.name}`;
    const present = group.metadata.generation ?? 0;
    if (options.output !== 'text')
      print({ outcome, generation: present, ...summary, ...(await underPolicy(kube, group)) }, options.output);
    else if (outcome === 'settled') printLines([`${title} has settled at generation ${present}.`]);
    if (outcome === 'gone') throw new Error(`${title} was deleted, so it will not settle`);
    if (outcome === 'blocked') throw new Error(`${title} is blocked: ${summary.message}`);
    if (outcome === 'timeout') {
      const why = present < generation ? `its spec is still at generation ${present}` : lineOf(summary, present);
      throw new Error(`${title} has not settled after ${ageOf(options.timeout ?? 0)}: ${why}`);
    }
  });
}

/** What `status` adds to a control plane from its policy. */
async function underPolicy(kube: KubeClient, group: Group): Promise<Partial<Summary>> {
  if (isA(MachineDeployments, group)) return {};
  const subject = await Promise.race([
    underPolicies(kube, group).catch(causeOf),
    sleep(POLICIES_MS, 'the API server did not answer in time', { ref: false }),
  ]);
  if (typeof subject === 'string') {
    printWarning(`quorate: its RolloutPolicy is left out: ${subject}`);
    return {};
  }
  return { ...restraintsOf(subject), pacing: pacingOf(subject.policies, subject, progressOf(group), Date.now()) };
}

/** A status that says `Settled` may be older than a Machine's deletion, so the Machines are read after it. */
async function confirmed(kube: KubeClient, group: Group, settling: Settling): Promise<Evaluation> {
  const { summary, outcome } = settling;
  if (outcome !== 'settled') return settling;
  const labels = { [Label.clusterName]: summary.cluster ?? (true as const) };
  const message = await kube.list(Machines, { namespace: summary.namespace, labels }).then(
    (machines) => unobserved(group, machinesBy(machines)(group)),
    (error: unknown) => {
      if (isRefusal(error)) return void printWarning(`quorate: going by the status alone: ${causeOf(error)}`);
      return `its Machines could not be read: ${causeOf(error)}`;
    },
  );
  return message ? { summary: { ...summary, state: 'Working', message }, provisional: true } : settling;
}

function lineOf({ replicas, operation, state, reason, message }: Summary, generation?: number): string {
  const { current, ready, desired, upToDate } = replicas;
  const counts = `${ready}/${desired} ready, ${upToDate ?? '?'} of ${current} up to date${operation ? `, ${operation}` : ''}`;
  const why = state === 'Pending' ? `generation ${generation} has not been observed yet` : message;
  return [counts, reason && reason !== state ? `${state} (${reason})` : state, ...(why ? [why] : [])].join('  ');
}
