import type { Logger } from 'pino';
import { causeOf } from '../../src/api/cause.js';
import { Nodes } from '../../src/api/core.js';
import { KubeOneDeployments } from '../../src/api/kubeone.js';
import type { GuardActivities, GuardMemory, GuardProgress, GuardStep } from '../../src/api/temporal/join-guard.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import { type Healing, heal, type Policy } from '../../src/join-guard/healing.js';
import type { Pool } from '../../src/join-guard/pool.js';
import { readPool } from '../../src/join-guard/read/kubeone.js';
import { strandedIn } from '../../src/join-guard/stranded.js';
import type { Ports } from '../ports.js';
import { announce } from './announce.js';
import { take } from './steps.js';

/** The policy is the worker's and no argument, so access to Temporal cannot turn revival on. */
export function guardActivities(ports: Ports, policy: Policy, log: Logger): GuardActivities {
  const { management: kube, now } = ports;

  async function readAndPlan(ref: EntityRef, memory: GuardMemory): Promise<(Healing & { pool: Pool }) | undefined> {
    const deployment = await kube.get(KubeOneDeployments, ref);
    if (deployment?.metadata.uid !== ref.uid) return undefined;
    const pool = await readPool(kube, deployment);
    // Read last, so that a Node which registers meanwhile is seen.
    const nodes = strandedIn(pool).length > 0 ? await kube.list(Nodes) : [];
    return { pool, ...heal(pool, nodes, memory, policy, now()) };
  }

  async function observe(ref: EntityRef, before: GuardMemory): Promise<GuardProgress> {
    const found = await readAndPlan(ref, before);
    if (!found) return { gone: true, state: 'The pool has gone.', memory: {} };
    const { step, state, warning, requeueAt, memory } = found;
    if (warning && warning.message !== memory.warned)
      await announce(ports, log, ref, { type: 'Warning', ...warning, occasion: memory.troubleSince });
    if (before.nudges && !memory.nudges && memory.goodSince)
      await announce(ports, log, ref, {
        type: 'Normal',
        reason: 'Recovered',
        message: state,
        occasion: before.troubleSince,
      });
    return {
      gone: false,
      step: step && { name: step.name, summary: step.summary },
      state,
      againInMs: requeueAt === undefined ? undefined : requeueAt - now(),
      memory: { ...memory, warned: warning?.message },
    };
  }

  const stepping =
    (name: GuardStep) =>
    async (ref: EntityRef, before: GuardMemory): Promise<GuardProgress> => {
      const found = await readAndPlan(ref, before);
      if (found?.step?.name !== name) return observe(ref, before);
      const memory = await take(kube, found.pool, found.step, found.memory, now());
      await announce(ports, log, ref, { type: 'Normal', reason: name, message: found.step.summary, occasion: now() });
      return observe(ref, memory);
    };

  return {
    joinGuardObserve: observe,
    joinGuardNudge: stepping('Nudge'),
    joinGuardResetKubeconfig: stepping('ResetKubeconfig'),
    joinGuardReviveToken: stepping('ReviveToken'),
    joinGuardDeleteMachine: stepping('DeleteMachine'),
    joinGuardReportFailure: (ref, cause) =>
      announce(ports, log, ref, { type: 'Warning', reason: 'GuardFailed', message: causeOf(cause) }),
  };
}
