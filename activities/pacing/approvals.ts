import { type RolloutApproval, RolloutApprovals } from '../../src/api/rollout-approval.js';
import type { RolloutPolicy } from '../../src/api/rollout-policy.js';
import { listIfInstalled } from '../../src/clients/kube/installed.js';
import { ignoring, type Kube } from '../../src/clients/kube/kube.js';
import { trailOf } from '../../src/objects/audit.js';
import { decide } from './requests.js';

const UNDONE_BY: Record<string, string> = { approve: 'revoke', openGate: 'failGate' };

/**
 * Writes each RolloutApproval to its policy, oldest first, and deletes it. The result is the policy after that.
 * One that cannot be deleted holds up no other, since that may be its revocation.
 */
export async function takeApprovals(
  kube: Kube,
  first: RolloutPolicy,
  now: number,
  onUndeleted?: (error: unknown) => void,
): Promise<RolloutPolicy> {
  // Without the right, as under a role that has not been upgraded, the command that made one says that it is not taken.
  const all = (await listIfInstalled(kube, RolloutApprovals).catch(ignoring('Forbidden'))) ?? [];
  const own = all
    .filter(({ spec }) => spec.policy === first.metadata.name)
    .sort((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion));
  let policy = first;
  for (const approval of own) {
    const { policy: _, ...decision } = approval.spec;
    const { name, uid: id, creationTimestamp: at } = approval.metadata;
    policy = await decide(kube, policy, { ...decision, id, at }, now, (latest) => isSpent(approval, latest));
    await kube.delete(RolloutApprovals, { name, uid: id }).catch((error: unknown) => onUndeleted?.(error));
  }
  return policy;
}

/** One that has waited, or could not be deleted, must not undo what was decided after it. */
function isSpent({ metadata, spec }: RolloutApproval, policy: RolloutPolicy): boolean {
  const createdAt = Date.parse(metadata.creationTimestamp ?? '');
  return trailOf(policy).some(
    ({ id, action, subject, at }) =>
      id === metadata.uid || (action === UNDONE_BY[spec.action] && subject === spec.wave && Date.parse(at) > createdAt),
  );
}
