import { Annotation } from '../../api/names.js';
import { hasAnnotation } from '../../api/objects.js';
import { listed } from '../../api/text.js';
import { clusterNameFault, nameTemplateFault } from '../../objects/naming.js';
import { blocked, type Next } from '../../objects/step.js';
import { minorOf } from '../../objects/versions.js';
import { lowestVersion } from './kubelets.js';
import type { Situation } from './model.js';

/** Standalone has no webhook, so the planner is where a spec that cannot be carried out stops. */
export function invalidSpec(s: Situation): Next | undefined {
  const { blueprint, workload } = s;
  const faults = [
    ...blueprint.invalid,
    nameTemplateFault(s),
    versionSkew(s),
    ...(workload.known ? blueprint.conflicts(workload.value) : []),
  ].filter((fault) => fault !== undefined);
  return faults.length ? blocked('InvalidSpec', `${faults.join('; ')}. Correct the spec to go on.`) : undefined;
}

/** A Machine that would get no boot data is not made. */
export function unbootable({ standalone, initialized, blueprint }: Situation, from = blueprint): Next | undefined {
  const refusals = (standalone && from.standaloneRefusals?.(initialized ? 'join' : 'init')) || [];
  if (refusals.length === 0) return undefined;
  return blocked(
    'InvalidSpec',
    `Standalone mode cannot boot a Machine: ${listed(refusals)}. Correct the spec to go on.`,
  );
}

/** No Machine and no Secret could be made for it. */
export function misnamed({ cluster }: Situation): Next | undefined {
  const fault = cluster && clusterNameFault(cluster.metadata.name);
  return fault
    ? blocked('InvalidSpec', `The Cluster's metadata.name ${fault}. Delete it, and create it with a shorter name.`)
    : undefined;
}

function versionSkew({ blueprint: { version }, replicas }: Situation): string | undefined {
  // A Machine that was made for this version is not upgraded to it, whatever its image runs.
  const from = lowestVersion(replicas.filter(({ machine }) => minorOf(machine.spec.version ?? '') < minorOf(version)));
  if (from && minorOf(version) > minorOf(from) + 1)
    return `spec.version ${version} skips a minor version from ${from}, and Kubernetes upgrades one minor version at a time`;
  const lowest = lowestVersion(replicas);
  // Going back to a version that a Machine still runs is a revert, which is allowed.
  const wasAsked = replicas.some(({ machine }) => minorOf(machine.spec.version ?? '') <= minorOf(version));
  if (lowest && minorOf(version) < minorOf(lowest) && !wasAsked)
    return `spec.version ${version} is a minor downgrade below every Machine, the lowest of which runs ${lowest}`;
  return undefined;
}

/** Stops rollouts and the first Machine, and never status, repair or deletion. */
export function unsupported({ blueprint, replicas }: Situation): Next | undefined {
  const inPlace = replicas.filter(({ machine }) => hasAnnotation(machine, Annotation.updateInProgress));
  const names = [...blueprint.unsupported, ...inPlace.map(({ name }) => `the in-place update of ${name}`)];
  if (names.length === 0) return undefined;
  return blocked('Unsupported', `Quorate does not support ${listed(names)}, and starts no rollout until that is gone.`);
}
