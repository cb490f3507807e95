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
  type StepReport,
  type StepResult,
} from '../../src/api/temporal/decision.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import type { Saga } from '../../src/api/temporal/standing.js';
import * as authority from '../../src/clients/pki/authority.js';
import { updateTriggerOf } from '../../src/control-plane/housekeeping/housekeeping.js';
import { type Inputs, STEPS } from '../../src/control-plane/machines/steps.js';
import type { Housekeeping, Settings } from '../../src/control-plane/model/model.js';
import { sameStep } from '../../src/objects/step.js';
import type { Ports } from '../ports.js';
import { checkCaClients, rollWorkerPools } from './ca/clients.js';
import { beginCaPhase, writeCas } from './ca/keys.js';
import { forgetUnusedCas, publishCas } from './ca/publish.js';
import { announceEnd } from './cluster.js';
import { assertFresh, type StepContext, unredacted, unredactedSpec } from './context.js';
import { createCertificates, issueKubeconfig, type Pki, recordCertificateExpiry, revokeToken } from './credentials.js';
import { defragment } from './defragment.js';
import { endGuard } from './deletion-guard.js';
import { applyEffects } from './effects.js';
import { askExtensions } from './in-place/ask.js';
import { underClaim } from './intent.js';
import { Observer } from './observer.js';
import { disarmNoSpace, makeRoom } from './space-recovery.js';
import { runTask, type TaskWork } from './task.js';

export type ControlPlaneActivities = {
  /** Observes, plans and writes status. Null when the control plane is gone, or no longer ours. */
  observe(ref: EntityRef, stepFailures: StepFailure[]): Promise<Decision | null>;
  runTask(ref: EntityRef, id: string): Promise<StepResult>;
} & Record<Change, (ref: EntityRef, step: StepId, thenObserve?: boolean) => Promise<StepResult | StepReport>> &
  Record<HousekeepingName, (ref: EntityRef, thenObserve?: boolean) => Promise<StepResult | StepReport>>;

const TASKS: Partial<Record<Saga, TaskWork>> = { defragmentation: defragment, spaceRecovery: makeRoom };

/** No step trusts its caller. Each plans again on fresh reads, and acts only if the planner still asks for it. */
export function controlPlaneActivities(ports: Ports, settings: Settings, pki: Pki = authority): ControlPlaneActivities {
  const observer = new Observer(ports, settings);
  const change = (action: Change) => (ref: EntityRef, step: StepId, thenObserve?: boolean) =>
    observer.step(action, ref, thenObserve, async (context) => {
      const { next, housekeeping } = context.plan;
      if (!sameStep({ ...step, action }, next)) return 'superseded';
      if (next.needsStatusFirst || housekeeping.some(({ prerequisite }) => prerequisite)) return 'superseded';
      await underClaim(context, (machine) => takeStep(context, action, machine));
      return 'done';
    });
  // The others only have their effects applied.
  const special: Partial<Record<HousekeepingName, (context: StepContext, task: Housekeeping) => Promise<void>>> = {
    async removeFinalizer(context, { effects = [] }) {
      await endGuard(context);
      await applyEffects(context, effects);
      await announceEnd(context);
    },
    createCertificates: (context) => createCertificates(context, pki),
    issueKubeconfig: (context) => issueKubeconfig(context, pki),
    beginCaPhase: (context) => beginCaPhase(context, pki),
    writeCas,
    publishCas: (context) => publishCas(context, pki),
    checkCaClients,
    rollWorkerPools,
    forgetUnusedCas,
    recordCertificateExpiry,
    askExtensions,
    revokeToken,
    disarmNoSpace,
    updateKubeadmConfig: updateWorkload,
    grantKubeadmRoles: updateWorkload,
    updateKubeProxy: updateWorkload,
    updateCoreDns: updateWorkload,
  };
  const housekeep = (name: HousekeepingName) => (ref: EntityRef, thenObserve?: boolean) =>
    observer.step(name, ref, thenObserve, async (context) => {
      const task = context.plan.housekeeping.find((one) => one.name === name);
      if (!task || context.plan.next.needsStatusFirst) return 'superseded';
      assertFresh(context);
      await (special[name]?.(context, task) ?? applyEffects(context, task.effects ?? []));
      return 'done';
    });

  return {
    ...byName(CHANGES, change),
    ...byName(HOUSEKEEPING, housekeep),
    async runTask(ref, id) {
      const context = await observer.read(ref);
      return context ? runTask(context, id, TASKS) : 'superseded';
    },
    observe: (ref, stepFailures) => observer.observe(ref, stepFailures),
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
