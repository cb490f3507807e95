// How the command line spells a name: a control plane's or its Cluster's as it is, `pool/NAME` and `policy/NAME`.
import { MachineDeployments } from '../api/pool.js';
import { isKubernetesName } from '../sdk/address.js';
import { InputError } from './input-error.js';

const POLICY = /^(rollout)?policy\//;
const POOL = /^pool\//;

export function isPolicyName(given: string): boolean {
  return POLICY.test(given);
}

export function isPoolName(given: string): boolean {
  return POOL.test(given);
}

/** Without its prefix. */
export function objectName(given: string): string {
  const name = given.replace(isPoolName(given) ? POOL : POLICY, '');
  if (!isKubernetesName(name)) throw new InputError(`${JSON.stringify(given)} is not a name in Kubernetes`);
  return name;
}

/** As `status` prints it. */
export function printedName({ kind, name }: { kind: string; name: string }): string {
  return kind === MachineDeployments.kind ? `pool/${name}` : name;
}
