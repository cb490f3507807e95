import { resourceOf } from '../../../activities/pacing/requests.js';
import type { KubeObject } from '../../api/meta.js';
import { MachineDeployments } from '../../api/pool.js';
import { isA, type Resource } from '../../api/resource.js';
import { RolloutPolicies, type RolloutPolicy } from '../../api/rollout-policy.js';
import type { KubeClient } from '../../clients/kube/client.js';
import { ignoring, KubeError } from '../../clients/kube/kube.js';
import type { Group } from '../../control-plane/explain/summary.js';
import { listPlanes, selectionOf } from '../fleet.js';
import { InputError } from '../input-error.js';
import { printWarning } from '../output.js';
import { findGroup, findPolicy, isPolicyName } from '../target.js';

export type Holdable = Group | RolloutPolicy;

export interface TargetOptions {
  selector?: string;
  allNamespaces?: boolean;
}

export function checkTargets(names: string[], { selector, allNamespaces }: TargetOptions): void {
  // An unset shell variable must not select everything.
  if (selector?.trim() === '') throw new InputError('--selector is empty');
  if (names.length > 0 === (selector !== undefined || allNamespaces === true))
    throw new InputError('give names, or else --selector, --all-namespaces or both');
}

/** A name that is wrong does not keep the others from being held: it comes back as its error. */
export async function targetsOf(
  kube: KubeClient,
  present: string,
  names: string[],
  { selector, allNamespaces }: TargetOptions,
): Promise<{ targets: Holdable[]; errors: unknown[] }> {
  const errors: unknown[] = [];
  if (names.length > 0) {
    const find = (name: string): Promise<Holdable> =>
      isPolicyName(name) ? findPolicy(kube, name) : findGroup(kube, present, name);
    const found = await Promise.all(names.map((name) => find(name).catch((error) => void errors.push(error))));
    const byUid = new Map(found.flatMap((target) => (target ? [[target.metadata.uid, target]] : [])));
    return { targets: [...byUid.values()], errors };
  }
  const namespace = allNamespaces ? undefined : present;
  const [isSelected, planes, pools] = await Promise.all([
    selectionOf(kube, namespace, selector),
    listPlanes(kube, namespace),
    kube
      .list(MachineDeployments, { namespace })
      .catch(ignoring('NotFound'))
      .catch((error: unknown) => {
        if (!(error instanceof KubeError && error.status === 403)) throw error;
        printWarning(`quorate: worker pools are left out: ${error.message}`);
      }),
  ]);
  return { targets: [...planes, ...(pools ?? [])].filter(isSelected), errors };
}

export function resourceFor(target: Holdable): Resource<KubeObject> {
  if (isA(RolloutPolicies, target)) return RolloutPolicies;
  return isA(MachineDeployments, target) ? MachineDeployments : resourceOf(target);
}

export function titleOf({ kind, metadata: { namespace, name } }: KubeObject): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}
