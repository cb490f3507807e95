// The names that commands take: a control plane's or its Cluster's, `pool/NAME` and `policy/NAME`.
import { MachineDeployments } from '../api/pool.js';
import { RolloutPolicies, type RolloutPolicy } from '../api/rollout-policy.js';
import { ignoring, type Kube } from '../clients/kube/kube.js';
import type { Group } from '../control-plane/explain/summary.js';
import { isKubernetesName } from '../sdk/address.js';
import { findPlane } from './fleet.js';
import { InputError } from './input-error.js';

const POLICY = /^(rollout)?policy\//;

export function isPolicyName(given: string): boolean {
  return POLICY.test(given);
}

/** With or without `policy/`. */
export async function findPolicy(kube: Kube, given: string): Promise<RolloutPolicy> {
  const name = checkedName(given.replace(POLICY, ''), given);
  const policy = await kube.get(RolloutPolicies, { name });
  if (!policy) throw new Error(`there is no RolloutPolicy ${name}`);
  return policy;
}

/** A control plane goes before a pool of the same name, which `pool/NAME` still finds. */
export async function findGroup(kube: Kube, namespace: string, given: string): Promise<Group> {
  const name = checkedName(given.replace(/^pool\//, ''), given);
  const pool = (): Promise<Group | undefined> => kube.get(MachineDeployments, { namespace, name });
  const found =
    name === given
      ? await findPlane(kube, namespace, name).catch(async (error: unknown) => {
          const other = error instanceof InputError ? undefined : await pool().catch(ignoring('Forbidden'));
          return other ?? Promise.reject(error);
        })
      : await pool();
  if (!found) throw new Error(`namespace ${namespace} has no pool ${name}`);
  return found;
}

function checkedName(name: string, given: string): string {
  if (!isKubernetesName(name)) throw new InputError(`${JSON.stringify(given)} is not a name in Kubernetes`);
  return name;
}
