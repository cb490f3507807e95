import { createHash } from 'node:crypto';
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
import { createEvent } from '../event.js';
import type { Notice, Ports } from '../ports.js';
import { take } from './steps.js';

/** The policy is the worker's and no argument, so access to Temporal cannot turn revival on. */
export function guardActivities(ports: Ports, policy: Policy, log: Logger): GuardActivities {
  const { management: kube, now } = ports;

  /** A KubeOne pool has no conditions, so this logs and leaves an Event. Repeats with the same `since` make one. */
  async function announce(ref: EntityRef, notice: Notice, since?: number): Promise<void> {
    const pool = `${ref.namespace}/${ref.name}`;
    log[notice.type === 'Warning' ? 'warn' : 'info']({ pool, reason: notice.reason }, notice.message);
    const digest = createHash('sha256').update(`${ref.uid} ${since} ${notice.message}`).digest('hex');
    const { apiVersion, kind } = KubeOneDeployments;
    const event = { ...notice, name: `join-guard-${digest.slice(0, 20)}`, component: 'quorate-join-guard', at: now() };
    await createEvent(kube, { apiVersion, kind, ...ref }, event)
      // Healing goes on without it.
      .catch((error) => log.warn({ pool, cause: causeOf(error) }, 'cannot record an Event'));
  }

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
      await announce(ref, { type: 'Warning', ...warning }, memory.troubleSince);
    if (before.nudges && !memory.nudges && memory.goodSince)
      await announce(ref, { reason: 'Recovered', message: state }, before.troubleSince);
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
      await announce(ref, { reason: name, message: found.step.summary }, now());
      return observe(ref, memory);
    };

  return {
    joinGuardObserve: observe,
    joinGuardNudge: stepping('Nudge'),
    joinGuardResetKubeconfig: stepping('ResetKubeconfig'),
    joinGuardReviveToken: stepping('ReviveToken'),
    joinGuardDeleteMachine: stepping('DeleteMachine'),
    joinGuardReportFailure: (ref, cause) =>
      announce(ref, { type: 'Warning', reason: 'GuardFailed', message: causeOf(cause) }),
  };
}
