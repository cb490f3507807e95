import { causeOf } from '../api/cause.js';
import { CustomResourceDefinitions } from '../api/core.js';
import { groupOf } from '../api/resource.js';
import { RolloutPolicies, type RolloutPolicy } from '../api/rollout-policy.js';
import { ignoring, type Kube } from '../kube/kube.js';

const CRD = { name: `${RolloutPolicies.plural}.${groupOf(RolloutPolicies)}` };

/** Never fails, since no repair waits for a policy. Without the CRD there are none. */
export async function readPolicies(kube: Kube): Promise<{ policies: RolloutPolicy[]; error?: string }> {
  try {
    return { policies: (await kube.list(RolloutPolicies).catch(ignoring('NotFound'))) ?? [] };
  } catch (error) {
    // An API server forbids a kind before it looks whether that is installed.
    const mayExist = await kube.get(CustomResourceDefinitions, CRD).then(Boolean, () => true);
    return { policies: [], error: mayExist ? causeOf(error) : undefined };
  }
}
