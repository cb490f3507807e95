import { Annotation } from '../../api/names.js';
import { hasAnnotation } from '../../api/objects.js';
import { listed } from '../../api/text.js';
import { clusterNameFault, nameTemplateFault } from '../../objects/naming.js';
import { blocked, type Next } from '../../objects/step.js';
import { minorOf } from '../../objects/versions.js';
import { lowestVersion } from './kubelets.js';
import type { ControlPlaneState } from './model.js';

/** Standalone has no webhook, so the planner is where a spec that cannot be carried out stops. */
export function invalidSpec(s: ControlPlaneState): Next | undefined {
  const { desired, workload } = s;
  const faults = [
    ...desired.invalid,
    nameTemplateFault(s),
    versionSkew(s),
    ...(workload.known ? desired.conflicts(workload.value) : []),
  ].filter((fault) => fault !== undefined);
  return faults.length ? blocked('InvalidSpec', `${faults.join('; ')}. Correct the spec to go on.`) : undefined;
}

/** A Machine that would get no boot data is not made. */
export function unbootable({ standalone, initialized, desired }: ControlPlaneState, from = desired): Next | undefined {
  const refusals = (standalone && from.standaloneRefusals?.(initialized ? 'join' : 'init')) || [];
  if (refusals.length === 0) return undefined;
  return blocked(
    'InvalidSpec',
    `Standalone mode cannot boot a Machine: ${listed(refusals)}. Correct the spec to go on.`,
  );
}

/** No Machine and no Secret could be made for it. */
export function misnamed({ cluster }: ControlPlaneState): Next | undefined {
  const fault = cluster && clusterNameFault(cluster.metadata.name);
  return fault
    ? blocked('InvalidSpec', `The Cluster's metadata.name ${fault}. Delete it, and create it with a shorter name.`)
    : undefined;
}

function versionSkew({ desired: { version }, replicas }: ControlPlaneState): string | undefined {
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
export function unsupported({ desired, replicas, distro }: ControlPlaneState): Next | undefined {
  const inPlace = replicas.filter(
    ({ machine }) => !distro.updatedSpec && hasAnnotation(machine, Annotation.updateInProgress),
  );
  const names = [...desired.unsupported, ...inPlace.map(({ name }) => `the in-place update of ${name}`)];
  if (names.length === 0) return undefined;
  return blocked('Unsupported', `Quorate does not support ${listed(names)}, and starts no rollout until that is gone.`);
}
