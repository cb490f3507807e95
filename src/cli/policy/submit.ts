import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { decide } from '../../../activities/pacing/requests.js';
import { RolloutApprovals, type WaveDecision } from '../../api/rollout-approval.js';
import { RolloutPolicies, type RolloutPolicy } from '../../api/rollout-policy.js';
import { type Kube, KubeError } from '../../clients/kube/kube.js';

const TAKEN_WITHIN_MS = 30_000;
const POLL_MS = 250;

/** Writes a decision to its policy, or has Quorate do so for whoever may not. The result is the policy after that. */
export async function submit(kube: Kube, policy: RolloutPolicy, decision: WaveDecision): Promise<RolloutPolicy> {
  try {
    return await decide(kube, policy, decision, Date.now());
  } catch (error) {
    if (!(error instanceof KubeError && error.status === 403)) throw error;
    const { apiVersion, kind } = RolloutApprovals;
    const metadata = { name: `${decision.wave}-${randomUUID().slice(0, 13)}` };
    const spec = { policy: policy.metadata.name, ...decision };
    await kube.create(RolloutApprovals, { apiVersion, kind, metadata, spec }).catch((second: unknown) => {
      if (!(second instanceof KubeError && [403, 404].includes(second.status))) throw second;
      throw new Error(
        `you may neither patch the policy nor create a RolloutApproval. The role quorate-approver and the CRD are in deploy/policy.\n${second.message}`,
      );
    });
    for (const until = Date.now() + TAKEN_WITHIN_MS; await kube.get(RolloutApprovals, metadata); await sleep(POLL_MS))
      if (Date.now() > until)
        throw new Error(
          `Quorate has not taken RolloutApproval ${metadata.name} yet. It takes effect once a Quorate without --namespace runs, and may list and delete that kind.`,
        );
    return (await kube.get(RolloutPolicies, policy.metadata)) ?? policy;
  }
}
