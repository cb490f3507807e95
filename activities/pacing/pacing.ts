import type { ControlPlane } from '../../src/api/control-plane.js';
import { RolloutPolicies, type RolloutPolicy } from '../../src/api/rollout-policy.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import { holdReasonFault, type PacingActivities } from '../../src/api/temporal/pacing-messages.js';
import { policyAsMarkdown } from '../../src/control-plane/explain/pacing.js';
import { ofEachKind } from '../../src/control-plane/read/kinds.js';
import { same } from '../../src/objects/compare.js';
import { planFleet } from '../../src/rollout-policy/fleet.js';
import { Refusal } from '../failure.js';
import type { Ports } from '../ports.js';
import { approve, planesUnder, setHold } from './requests.js';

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
      const policy = await policyOf(ref);
      if (!policy) return null;
      const { status, recheckAt } = planFleet(policy, await planesUnder(management, policy), takenAt);
      if (!same(policy.status, status)) {
        const patch = {
          status: Object.fromEntries(Object.entries(status).map(([key, value]) => [key, value ?? null])),
        };
        await management.patch(RolloutPolicies, policy.metadata, patch, { subresource: 'status' });
      }
      return { details: policyAsMarkdown(status), recheckMs: recheckAt && Math.max(1, recheckAt - now()) };
    },
    async approveWave(ref, request) {
      assertTrusted('approve');
      const policy = await policyOf(ref);
      if (!policy) throw new Refusal('the policy no longer exists');
      return approve(management, policy, request);
    },
    async holdRollout(ref, reason) {
      // A null would remove the hold.
      const fault = holdReasonFault(reason);
      if (fault) throw new Refusal(fault);
      await setHold(management, await planeOf(ref), reason);
    },
    async resumeRollout(ref) {
      assertTrusted('resume');
      await setHold(management, await planeOf(ref), null);
    },
  };
}
