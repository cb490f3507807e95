import type {
  Change,
  Decision,
  HousekeepingName,
  StepFailure,
  StepId,
  StepResult,
} from '../../src/api/temporal/decision.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import * as authority from '../../src/clients/pki/authority.js';
import { explanationOf } from '../../src/control-plane/explain/explanation.js';
import { asMarkdown } from '../../src/control-plane/explain/render.js';
import { standingOf } from '../../src/control-plane/explain/standing.js';
import { occasionOf } from '../../src/control-plane/housekeeping/housekeeping.js';
import type { Housekeeping, Settings } from '../../src/control-plane/model/model.js';
import { sameStep } from '../../src/objects/step.js';
import { failureType } from '../failure.js';
import type { Ports } from '../ports.js';
import { announceEnd } from './cluster.js';
import { assertFresh, readAndPlan, type StepContext, unredactedSpec, workloadOf } from './context.js';
import { createCertificates, issueKubeconfig, type Pki, recordCertificateExpiry, revokeToken } from './credentials.js';
import { abandonGuard, endGuard, reconcileGuard } from './deletion-guard.js';
import { moveLeader, removeMember } from './etcd.js';
import { askExtensions } from './in-place.js';
import { underClaim } from './intent.js';
import { adoptMachines, createMachine, deleteMachine, releaseMachine } from './machines.js';
import { noticeOf } from './notices.js';
import { reportRefusal } from './refused.js';
import { writeStatus } from './status.js';
import { applyWrites } from './writes.js';

export type ControlPlaneActivities = {
  /** Observes, plans and writes status. Null when the control plane is gone, or no longer ours. */
  observe(ref: EntityRef, stepFailures: StepFailure[]): Promise<Decision | null>;
} & Record<Change, (ref: EntityRef, step: StepId) => Promise<StepResult>> &
  Record<HousekeepingName, (ref: EntityRef) => Promise<StepResult>>;

/** No step trusts its caller. Each plans again on fresh reads, and acts only if the planner still asks for it. */
export function controlPlaneActivities(ports: Ports, settings: Settings, pki: Pki = authority): ControlPlaneActivities {
  const change =
    (action: Change, effect: (context: StepContext, machine: string) => Promise<void>) =>
    async (ref: EntityRef, step: StepId): Promise<StepResult> => {
      const context = await readAndPlan(ports, settings, ref);
      if (!context || !sameStep({ ...step, action }, context.plan.next)) return 'superseded';
      if (context.plan.next.unannounced || context.plan.housekeeping.some(({ prerequisite }) => prerequisite))
        return 'superseded';
      await underClaim(context, async (machine) => {
        await effect(context, machine);
        ports.announce?.(context.plane, noticeOf(action, context.plan.next, machine));
      });
      return 'done';
    };
  const task =
    (name: HousekeepingName, effect: (context: StepContext, task: Housekeeping) => Promise<void>) =>
    async (ref: EntityRef): Promise<StepResult> => {
      const context = await readAndPlan(ports, settings, ref);
      const planned = context?.plan.housekeeping.find((one) => one.name === name);
      if (!context || !planned || context.plan.next.unannounced) return 'superseded';
      assertFresh(context);
      await effect(context, planned);
      return 'done';
    };

  return {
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
    createMachine: change('createMachine', createMachine),
    deleteMachine: change('deleteMachine', deleteMachine),
    removeMember: change('removeMember', removeMember),
    releaseMachine: change('releaseMachine', releaseMachine),
    adoptMachines: change('adoptMachines', adoptMachines),
    addFinalizer: task('addFinalizer', asPlanned),
    removeFinalizer: task('removeFinalizer', async (context, due) => {
      await endGuard(context);
      await asPlanned(context, due);
      await announceEnd(context);
    }),
    syncMetadata: task('syncMetadata', asPlanned),
    clearLeftovers: task('clearLeftovers', asPlanned),
    createCertificates: task('createCertificates', (context) => createCertificates(context, pki)),
    issueKubeconfig: task('issueKubeconfig', (context) => issueKubeconfig(context, pki)),
    recordCertificateExpiry: task('recordCertificateExpiry', recordCertificateExpiry),
    askExtensions: task('askExtensions', askExtensions),
    revokeToken: task('revokeToken', revokeToken),
    deleteNode: task('deleteNode', asPlanned),
    moveLeader: task('moveLeader', moveLeader),
    leaveLoadBalancer: task('leaveLoadBalancer', asPlanned),
    annotateMachines: task('annotateMachines', asPlanned),
    annotateNodes: task('annotateNodes', asPlanned),
    updateKubeadmConfig: task('updateKubeadmConfig', workloadUpdates),
    grantKubeadmRoles: task('grantKubeadmRoles', workloadUpdates),
    updateKubeProxy: task('updateKubeProxy', workloadUpdates),
    updateCoreDns: task('updateCoreDns', workloadUpdates),
  };
}

async function asPlanned(context: StepContext, { workloadWrites = [], writes = [] }: Housekeeping): Promise<void> {
  const { distro } = context.plan.state;
  if (workloadWrites.length > 0) await applyWrites(workloadOf(context).kube, distro, workloadWrites);
  await applyWrites(context.ports.management, distro, writes);
}

/** The writes are worked out again from the plain objects, since the planner's hold digests in place of values. */
async function workloadUpdates(context: StepContext, { name }: Housekeeping): Promise<void> {
  const { snapshot, plan } = context;
  const { distro } = plan.state;
  const occasion = occasionOf(plan.state, plan.next);
  if (!occasion || !snapshot.workload || !('objects' in snapshot.workload)) return;
  const { tasks } = unredactedSpec(context).workloadUpdates(snapshot.workload.objects, occasion);
  await applyWrites(workloadOf(context).kube, distro, tasks.find((task) => task.name === name)?.writes ?? []);
}

function decisionOf({ ports, plane, plan }: StepContext, retryAt: number | undefined): Decision {
  const { saga, next, housekeeping } = plan;
  const recheckAt = retryAt ? Math.min(retryAt, plan.recheckAt ?? Infinity) : plan.recheckAt;
  const { action, machine, memberId, failureDomain, reason } = next;
  return {
    saga,
    next: { action, machine, memberId, failureDomain, reason },
    housekeeping: housekeeping.map(({ name, summary, prerequisite }) => ({ name, summary, prerequisite })),
    generation: plane.metadata.generation ?? 0,
    recheckMs: recheckAt && Math.max(1, Math.ceil(recheckAt - ports.now())),
    display: {
      standing: standingOf(plan),
      details: asMarkdown(explanationOf(plan)),
      searchable: ports.isSearchable?.() ?? false,
    },
  };
}
