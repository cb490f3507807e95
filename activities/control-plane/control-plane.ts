import { Secrets } from '../../src/api/core.js';
import { Label } from '../../src/api/names.js';
import {
  CHANGES,
  type Change,
  type Decision,
  HOUSEKEEPING,
  type HousekeepingName,
  type StepFailure,
  type StepId,
  type StepResult,
} from '../../src/api/temporal/decision.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import type { Saga } from '../../src/api/temporal/standing.js';
import * as authority from '../../src/clients/pki/authority.js';
import { explanationOf } from '../../src/control-plane/explain/explanation.js';
import { asMarkdown } from '../../src/control-plane/explain/render.js';
import { standingOf } from '../../src/control-plane/explain/standing.js';
import { updateTriggerOf } from '../../src/control-plane/housekeeping/housekeeping.js';
import { type Inputs, STEPS } from '../../src/control-plane/machines/steps.js';
import type { Housekeeping, Settings } from '../../src/control-plane/model/model.js';
import { liveTask } from '../../src/control-plane/model/task.js';
import { endingsOf } from '../../src/control-plane/order.js';
import { sameStep } from '../../src/objects/step.js';
import { failureType } from '../failure.js';
import type { Ports } from '../ports.js';
import { announceEnd } from './cluster.js';
import { assertFresh, readAndPlan, type StepContext, unredacted, unredactedSpec } from './context.js';
import { createCertificates, issueKubeconfig, type Pki, recordCertificateExpiry, revokeToken } from './credentials.js';
import { defragment } from './defragment.js';
import { abandonGuard, endGuard, reconcileGuard } from './deletion-guard.js';
import { applyEffects } from './effects.js';
import { askExtensions } from './in-place.js';
import { underClaim } from './intent.js';
import { reportRefusal } from './refused.js';
import { writeStatus } from './status.js';
import { runTask, type TaskWork } from './task.js';

export type ControlPlaneActivities = {
  /** Observes, plans and writes status. Null when the control plane is gone, or no longer ours. */
  observe(ref: EntityRef, stepFailures: StepFailure[]): Promise<Decision | null>;
  runTask(ref: EntityRef, id: string): Promise<StepResult>;
} & Record<Change, (ref: EntityRef, step: StepId) => Promise<StepResult>> &
  Record<HousekeepingName, (ref: EntityRef) => Promise<StepResult>>;

const TASKS: Partial<Record<Saga, TaskWork>> = { defragmentation: defragment };

/** No step trusts its caller. Each plans again on fresh reads, and acts only if the planner still asks for it. */
export function controlPlaneActivities(ports: Ports, settings: Settings, pki: Pki = authority): ControlPlaneActivities {
  const change =
    (action: Change) =>
    async (ref: EntityRef, step: StepId): Promise<StepResult> => {
      const context = await readAndPlan(ports, settings, ref);
      if (!context || !sameStep({ ...step, action }, context.plan.next)) return 'superseded';
      const { next, housekeeping } = context.plan;
      if (next.needsStatusFirst || housekeeping.some(({ prerequisite }) => prerequisite)) return 'superseded';
      await underClaim(context, (machine) => takeStep(context, action, machine));
      return 'done';
    };
  // The others only have their effects applied.
  const special: Partial<Record<HousekeepingName, (context: StepContext, task: Housekeeping) => Promise<void>>> = {
    async removeFinalizer(context, { effects = [] }) {
      await endGuard(context);
      await applyEffects(context, effects);
      await announceEnd(context);
    },
    createCertificates: (context) => createCertificates(context, pki),
    issueKubeconfig: (context) => issueKubeconfig(context, pki),
    recordCertificateExpiry,
    askExtensions,
    revokeToken,
    updateKubeadmConfig: updateWorkload,
    grantKubeadmRoles: updateWorkload,
    updateKubeProxy: updateWorkload,
    updateCoreDns: updateWorkload,
  };
  const housekeep =
    (name: HousekeepingName) =>
    async (ref: EntityRef): Promise<StepResult> => {
      const context = await readAndPlan(ports, settings, ref);
      const task = context?.plan.housekeeping.find((one) => one.name === name);
      if (!context || !task || context.plan.next.needsStatusFirst) return 'superseded';
      assertFresh(context);
      await (special[name]?.(context, task) ?? applyEffects(context, task.effects ?? []));
      return 'done';
    };

  return {
    ...byName(CHANGES, change),
    ...byName(HOUSEKEEPING, housekeep),
    async runTask(ref, id) {
      const context = await readAndPlan(ports, settings, ref);
      return context ? runTask(context, id, TASKS) : 'superseded';
    },
    async observe(ref, stepFailures) {
      try {
        const context = await readAndPlan(ports, settings, ref, stepFailures);
        if (!context) {
          await abandonGuard(ports, settings, ref);
          return null;
        }
        await writeStatus(context);
        return decisionOf(context, await reconcileGuard(context));
      } catch (error) {
        // The first error is the one to show, also when it cannot be written down.
        if (failureType(error) === 'Permanent') await reportRefusal(ports, settings, ref, error).catch(() => {});
        throw error;
      }
    },
  };
}

function byName<Name extends string, T>(names: readonly Name[], make: (name: Name) => T): Record<Name, T> {
  return Object.fromEntries(names.map((name) => [name, make(name)])) as Record<Name, T>;
}

async function takeStep(context: StepContext, action: Change, machine: string): Promise<void> {
  const { ports, plane } = context;
  const { state, next } = context.plan;
  const { readsSecrets, effects, event } = STEPS[action];
  const labels = { [Label.clusterName]: state.cluster?.metadata.name ?? '' };
  const inputs: Inputs = {
    machine,
    unredacted: (object) => unredacted(context, object),
    desired: () => unredactedSpec(context),
    secrets: readsSecrets ? await ports.management.list(Secrets, { namespace: plane.metadata.namespace, labels }) : [],
  };
  await applyEffects(context, effects(state, next, inputs), true);
  // The planner does not know a new Machine's name.
  const message = action === 'createMachine' ? `${machine}: ${next.reason}` : next.reason;
  ports.announce?.(plane, { reason: event(next), message });
}

/** The writes are worked out again from the plain objects, since the planner's hold digests in place of values. */
async function updateWorkload(context: StepContext, { name }: Housekeeping): Promise<void> {
  const { snapshot, plan } = context;
  const trigger = updateTriggerOf(plan.state, plan.next);
  if (!trigger || !snapshot.workload || !('objects' in snapshot.workload)) return;
  const { tasks } = unredactedSpec(context).workloadUpdates(snapshot.workload.objects, trigger);
  const writes = tasks.find((task) => task.name === name)?.writes ?? [];
  await applyEffects(
    context,
    writes.map((write) => ({ ...write, inWorkload: true })),
  );
}

function decisionOf({ ports, plane, plan }: StepContext, retryAt: number | undefined): Decision {
  const { saga, next, housekeeping } = plan;
  const task = liveTask(plan.state);
  const recheckAt = retryAt ? Math.min(retryAt, plan.recheckAt ?? Infinity) : plan.recheckAt;
  const { action, machine, memberId, code, failureDomain, reason } = next;
  return {
    saga,
    next: { action, machine, memberId, code, failureDomain, reason },
    housekeeping: housekeeping.map(({ name, summary, prerequisite }) => ({ name, summary, prerequisite })),
    task: task && { id: task.id, summary: task.summary, phase: task.phase, timeoutMs: task.timeoutMs },
    generation: plane.metadata.generation ?? 0,
    recheckMs: recheckAt && Math.max(1, Math.ceil(recheckAt - ports.now())),
    display: {
      standing: standingOf(plan),
      endings: endingsOf(plan.state),
      details: asMarkdown(explanationOf(plan)),
      searchable: ports.isSearchable?.() ?? false,
    },
  };
}
