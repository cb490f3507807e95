import { RolloutApprovals } from '../../src/api/rollout-approval.js';
import type { RolloutPolicy } from '../../src/api/rollout-policy.js';
import { listIfInstalled } from '../../src/clients/kube/installed.js';
import { ignoring, type Kube } from '../../src/clients/kube/kube.js';
import { trailOf } from '../../src/objects/audit.js';
import { decide } from './requests.js';

/** Writes each RolloutApproval to its policy, oldest first, and deletes it. The result is the policy after that. */
export async function takeApprovals(kube: Kube, first: RolloutPolicy, now: number): Promise<RolloutPolicy> {
  // Without the right, as under a role that has not been upgraded, the command that made one says that it is not taken.
  const all = (await listIfInstalled(kube, RolloutApprovals).catch(ignoring('Forbidden'))) ?? [];
  const own = all
    .filter(({ spec }) => spec.policy === first.metadata.name)
    .sort((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion));
  let policy = first;
  for (const { metadata, spec } of own) {
    const { policy: _, ...decision } = spec;
    const { name, uid: id, creationTimestamp: at } = metadata;
    // One that could not be deleted must not undo what was decided after it.
    if (!trailOf(policy).some((entry) => entry.id === id))
      policy = await decide(kube, policy, { ...decision, id, at }, now);
    await kube.delete(RolloutApprovals, { name, uid: id });
  }
  return policy;
}
