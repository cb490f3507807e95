import type { Change, ChoreName, Decision, Setback, StepId, StepResult } from '../../src/api/temporal/decision.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import * as authority from '../../src/clients/pki/authority.js';
import { explanationOf } from '../../src/control-plane/explain/explanation.js';
import { asMarkdown } from '../../src/control-plane/explain/render.js';
import { standingOf } from '../../src/control-plane/explain/standing.js';
import { occasionOf } from '../../src/control-plane/housekeeping/housekeeping.js';
import type { Chore, Settings } from '../../src/control-plane/model/model.js';
import { sameStep } from '../../src/objects/step.js';
import { failureType } from '../failure.js';
import type { Ports } from '../ports.js';
import { announceEnd } from './cluster.js';
import { createCertificates, issueKubeconfig, type Pki, recordCertificateExpiry, revokeToken } from './credentials.js';
import { abandonGuard, endGuard, tendGuard } from './deletion-guard.js';
import { moveLeader, removeMember } from './etcd.js';
import { askExtensions } from './in-place.js';
import { underClaim } from './intent.js';
import { adoptMachines, createMachine, deleteMachine, releaseMachine } from './machines.js';
import { noticeOf } from './notices.js';
import { assertFresh, freshPass, type Pass, plainBlueprint, workloadOf } from './reconcile.js';
import { reportRefusal } from './refused.js';
import { writeStatus } from './status.js';
import { applyWrites } from './writes.js';

export type ControlPlaneActivities = {
  /** Observes, plans and writes status. Null when the control plane is gone, or no longer ours. */
  observe(ref: EntityRef, setbacks: Setback[]): Promise<Decision | null>;
} & Record<Change, (ref: EntityRef, step: StepId) => Promise<StepResult>> &
  Record<ChoreName, (ref: EntityRef) => Promise<StepResult>>;

/** No step trusts its caller. Each plans again on fresh reads, and acts only if the planner still asks for it. */
export function controlPlaneActivities(ports: Ports, settings: Settings, pki: Pki = authority): ControlPlaneActivities {
  const change =
    (action: Change, effect: (pass: Pass, machine: string) => Promise<void>) =>
    async (ref: EntityRef, step: StepId): Promise<StepResult> => {
      const pass = await freshPass(ports, settings, ref);
      if (!pass || !sameStep({ ...step, action }, pass.plan.next)) return 'superseded';
      if (pass.plan.next.unannounced || pass.plan.chores.some(({ prerequisite }) => prerequisite)) return 'superseded';
      await underClaim(pass, async (machine) => {
        await effect(pass, machine);
        ports.announce?.(pass.plane, noticeOf(action, pass.plan.next, machine));
      });
      return 'done';
    };
  const chore =
    (name: ChoreName, effect: (pass: Pass, chore: Chore) => Promise<void>) =>
    async (ref: EntityRef): Promise<StepResult> => {
      const pass = await freshPass(ports, settings, ref);
      const planned = pass?.plan.chores.find((one) => one.name === name);
      if (!pass || !planned || pass.plan.next.unannounced) return 'superseded';
      assertFresh(pass);
      await effect(pass, planned);
      return 'done';
    };

  return {
    async observe(ref, setbacks) {
      try {
        const pass = await freshPass(ports, settings, ref, setbacks);
        if (!pass) {
          await abandonGuard(ports, settings, ref);
          return null;
        }
        await writeStatus(pass);
        return decisionOf(pass, await tendGuard(pass));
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
    addFinalizer: chore('addFinalizer', asPlanned),
    removeFinalizer: chore('removeFinalizer', async (pass, due) => {
      await endGuard(pass);
      await asPlanned(pass, due);
      await announceEnd(pass);
    }),
    syncMetadata: chore('syncMetadata', asPlanned),
    clearLeftovers: chore('clearLeftovers', asPlanned),
    createCertificates: chore('createCertificates', (pass) => createCertificates(pass, pki)),
    issueKubeconfig: chore('issueKubeconfig', (pass) => issueKubeconfig(pass, pki)),
    recordCertificateExpiry: chore('recordCertificateExpiry', recordCertificateExpiry),
    askExtensions: chore('askExtensions', askExtensions),
    revokeToken: chore('revokeToken', revokeToken),
    deleteNode: chore('deleteNode', asPlanned),
    moveLeader: chore('moveLeader', moveLeader),
    leaveLoadBalancer: chore('leaveLoadBalancer', asPlanned),
    annotateMachines: chore('annotateMachines', asPlanned),
    annotateNodes: chore('annotateNodes', asPlanned),
    updateKubeadmConfig: chore('updateKubeadmConfig', upkeep),
    grantKubeadmRoles: chore('grantKubeadmRoles', upkeep),
    updateKubeProxy: chore('updateKubeProxy', upkeep),
    updateCoreDns: chore('updateCoreDns', upkeep),
  };
}

async function asPlanned(pass: Pass, { workloadWrites = [], writes = [] }: Chore): Promise<void> {
  const { distro } = pass.plan.situation;
  if (workloadWrites.length > 0) await applyWrites(workloadOf(pass).kube, distro, workloadWrites);
  await applyWrites(pass.ports.management, distro, writes);
}

/** The writes are worked out again from the plain objects, since the planner's hold digests in place of values. */
async function upkeep(pass: Pass, { name }: Chore): Promise<void> {
  const { snapshot, plan } = pass;
  const { distro } = plan.situation;
  const occasion = occasionOf(plan.situation, plan.next);
  if (!occasion || !snapshot.workload || !('objects' in snapshot.workload)) return;
  const { tasks } = plainBlueprint(pass).upkeep(snapshot.workload.objects, occasion);
  await applyWrites(workloadOf(pass).kube, distro, tasks.find((task) => task.name === name)?.writes ?? []);
}

function decisionOf({ ports, plane, plan }: Pass, retryAt: number | undefined): Decision {
  const { saga, next, chores } = plan;
  const recheckAt = retryAt ? Math.min(retryAt, plan.recheckAt ?? Infinity) : plan.recheckAt;
  const { action, machine, memberId, failureDomain, reason } = next;
  return {
    saga,
    next: { action, machine, memberId, failureDomain, reason },
    chores: chores.map(({ name, summary, prerequisite }) => ({ name, summary, prerequisite })),
    generation: plane.metadata.generation ?? 0,
    recheckMs: recheckAt && Math.max(1, Math.ceil(recheckAt - ports.now())),
    display: {
      standing: standingOf(plan),
      details: asMarkdown(explanationOf(plan)),
      searchable: ports.isSearchable?.() ?? false,
    },
  };
}
