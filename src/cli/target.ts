// Finds what a name on the command line stands for.
import type { ControlPlane } from '../api/control-plane.js';
import { MachineDeployments } from '../api/pool.js';
import { isA } from '../api/resource.js';
import { RolloutPolicies, type RolloutPolicy } from '../api/rollout-policy.js';
import { ignoring, type Kube, KubeError } from '../clients/kube/kube.js';
import type { Group } from '../control-plane/explain/summary.js';
import { findPlane, findPlaneOf, findPool, NoControlPlane } from './fleet.js';
import { InputError } from './input-error.js';
import { isPoolName, objectName } from './names.js';

export { isPolicyName } from './names.js';

/** With or without `policy/`. */
export async function findPolicy(kube: Kube, given: string): Promise<RolloutPolicy> {
  if (isPoolName(given)) throw new InputError(`${given} is a worker pool, and this command takes a RolloutPolicy`);
  const name = objectName(given);
  const policy = await kube.get(RolloutPolicies, { name });
  if (!policy) throw new Error(`there is no RolloutPolicy ${name}`);
  return policy;
}

/** A control plane goes before a pool of the same name, which `pool/NAME` still finds. */
export async function findGroup(kube: Kube, namespace: string, given: string): Promise<Group> {
  if (isPoolName(given)) return findPool(kube, namespace, given);
  return findPlane(kube, namespace, given).catch(async (error: unknown) => {
    // After any other failure there may well be such a control plane.
    if (!(error instanceof NoControlPlane || (error instanceof KubeError && error.status === 403))) throw error;
    const pool = await kube.get(MachineDeployments, { namespace, name: given }).catch(ignoring('Forbidden'));
    return pool ?? Promise.reject(error);
  });
}

/** For a command that only reads, a pool stands for its cluster. */
export async function findPlaneToRead(kube: Kube, namespace: string, given: string): Promise<ControlPlane> {
  const group = await findGroup(kube, namespace, given);
  return isA(MachineDeployments, group) ? findPlaneOf(kube, group) : group;
}
