import { causeOf } from '../../api/cause.js';
import { RolloutPolicies, type RolloutPolicy } from '../../api/rollout-policy.js';
import { listIfInstalled } from '../../clients/kube/installed.js';
import type { Reader } from '../../clients/kube/kube.js';

/** Never fails, since no repair waits for a policy. Without the CRD there are none. */
export function readPolicies(kube: Reader): Promise<{ policies: RolloutPolicy[]; error?: string }> {
  return listIfInstalled(kube, RolloutPolicies).then(
    (policies) => ({ policies }),
    (error) => ({ policies: [], error: causeOf(error) }),
  );
}
