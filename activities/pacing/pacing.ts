import type { ControlPlane } from '../../src/api/control-plane.js';
import { RolloutPolicies, type RolloutPolicy } from '../../src/api/rollout-policy.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import { holdReasonFault, type PacingActivities } from '../../src/api/temporal/pacing-messages.js';
import { amend } from '../../src/clients/kube/amend.js';
import { policyAsMarkdown } from '../../src/control-plane/explain/pacing.js';
import { ofEachKind } from '../../src/control-plane/read/kinds.js';
import { auditing } from '../../src/objects/audit.js';
import { same } from '../../src/objects/compare.js';
import { lifting, placing } from '../../src/objects/hold.js';
import { planFleet } from '../../src/rollout-policy/fleet.js';
import { haltEntry } from '../../src/rollout-policy/halt.js';
import { fieldChanges } from '../../src/standalone/status-patch.js';
import { Refusal } from '../failure.js';
import type { Ports } from '../ports.js';
import { takeApprovals } from './approvals.js';
import { approvalOf, decide, proposalFor, resourceOf, subjectsUnder } from './requests.js';

/** An update does not say who has sent it. */
const by = 'temporal';

export interface PacingSettings {
  /** Whoever can reach Temporal may resume and approve, whatever Kubernetes would allow them. */
  trustsTemporal?: boolean;
}

export function pacingActivities(
  { management, now }: Pick<Ports, 'management' | 'now'>,
  { trustsTemporal }: PacingSettings,
): PacingActivities {
  async function policyOf({ name, uid }: EntityRef): Promise<RolloutPolicy | undefined> {
    const policy = await management.get(RolloutPolicies, { name });
    return policy?.metadata.uid === uid ? policy : undefined;
  }
  async function planeOf({ namespace, name, uid }: EntityRef): Promise<ControlPlane> {
    const sameName = await ofEachKind(({ controlPlanes }) => management.get(controlPlanes, { namespace, name }));
    const plane = sameName.find(({ metadata }) => metadata.uid === uid);
    if (!plane) throw new Refusal('the control plane no longer exists');
    return plane;
  }
  function assertTrusted(verb: 'resume' | 'approve'): void {
    if (!trustsTemporal)
      throw new Refusal(`that would bypass Kubernetes RBAC. Use quorate ${verb}, or run Quorate with --trust-temporal`);
  }

  return {
    async observePolicy(ref) {
      const takenAt = now();
      const found = await policyOf(ref);
      if (!found) return null;
      const undeleted: unknown[] = [];
      let policy = await takeApprovals(management, found, takenAt, (error) => undeleted.push(error));
      const subjects = await subjectsUnder(management, policy, 'policy');
      const { status, recheckAt } = planFleet(policy, subjects, takenAt);
      if (!same(policy.status, status)) {
        const patch = { status: fieldChanges(policy.status ?? {}, status) };
        policy = await management.patch(RolloutPolicies, policy.metadata, patch, { subresource: 'status' });
      }
      const entry = haltEntry(policy, subjects);
      if (entry)
        await management.patch(RolloutPolicies, policy.metadata, {
          metadata: { annotations: auditing(policy, [entry], takenAt) },
        });
      // Only now, so that the policy does its work while the workflow shows the error and tries again.
      if (undeleted.length > 0) throw undeleted[0];
      return { details: policyAsMarkdown(status), recheckMs: recheckAt && Math.max(1, recheckAt - now()) };
    },
    async approveWave(ref, { wave, change }) {
      assertTrusted('approve');
      const policy = await policyOf(ref);
      if (!policy) throw new Refusal('the policy no longer exists');
      const proposal = await proposalFor(management, policy, { action: 'approve', wave, expected: change }, now());
      await decide(management, policy, { action: 'approve', wave, tickets: proposal.tickets, by }, now());
      return approvalOf(wave, proposal);
    },
    async holdRollout(ref, reason) {
      const fault = holdReasonFault(reason);
      if (fault) throw new Refusal(fault);
      const plane = await planeOf(ref);
      await amend(management, resourceOf(plane), plane, (latest) => placing(latest, { reason, by }, now()));
    },
    async resumeRollout(ref) {
      assertTrusted('resume');
      const plane = await planeOf(ref);
      await amend(management, resourceOf(plane), plane, (latest) => lifting(latest, { which: 'unnamed', by }, now()));
    },
  };
}
