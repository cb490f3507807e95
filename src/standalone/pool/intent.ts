import { Annotation } from '../../api/names.js';
import { isDeleting } from '../../api/objects.js';
import { MachineDeployments } from '../../api/pool.js';
import { PoolIntent, recordOf } from '../../api/records.js';
import { INTENT_LIFE_MS } from '../../api/temporal/decision.js';
import { listed } from '../../api/text.js';
import { timestamp } from '../../objects/conditions.js';
import { type Next, wait } from '../../objects/step.js';
import { edit } from '../ownership.js';
import { type Effect, timeOf } from '../plan.js';
import type { PoolView } from './view.js';

// Machines are created and deleted under a claim on the pool, so that two attempts at once make the same change.

type IntentRequest = Omit<PoolIntent, 'expiresAt'>;

/** The part of the last claim that its holder may still carry out. */
export function pendingOf({ pool, machines, now }: PoolView): PoolIntent | undefined {
  const intent = recordOf(pool, Annotation.intent, PoolIntent);
  if (!intent || timeOf(intent.expiresAt) <= now) return undefined;
  const open = intent.machines.filter((name) => {
    const machine = machines.find(({ metadata }) => metadata.name === name);
    return intent.action === 'createMachines' ? !machine : machine && !isDeleting(machine);
  });
  return open.length > 0 ? { ...intent, machines: open } : undefined;
}

/** The Machines that may be changed now, and the write that has to come first. Under an open claim, only its own. */
export function claimFor(view: PoolView, request: IntentRequest): { machines: string[]; claim: Effect } | undefined {
  const pending = pendingOf(view);
  if (pending && (pending.action !== request.action || pending.set !== request.set)) return undefined;
  const { machines: claimed } = pending ?? request;
  const machines =
    request.action === 'createMachines'
      ? claimed.slice(0, request.machines.length)
      : claimed.filter((name) => request.machines.includes(name));
  if (machines.length === 0) return undefined;
  const intent: PoolIntent = { ...request, machines: claimed, expiresAt: timestamp(view.now + INTENT_LIFE_MS) };
  const patch = { metadata: { annotations: { [Annotation.intent]: JSON.stringify(intent) } } };
  return { machines, claim: edit(MachineDeployments, view.pool, patch) };
}

export function awaitExpiry({ machines, expiresAt }: PoolIntent): Next {
  const reason = `An interrupted step for Machine ${listed(machines)} may still take effect until ${expiresAt}.`;
  return wait('EarlierStep', reason, { until: timeOf(expiresAt) });
}
