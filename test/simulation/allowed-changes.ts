// What the referee asks about the spec that a Machine is made from, and about what is written into the cluster.
import { ConfigMaps } from '../../src/api/core.js';
import { Machines } from '../../src/api/machine.js';
import { Annotation } from '../../src/api/names.js';
import { hasAnnotation, isDeleting } from '../../src/api/objects.js';
import { BY_HAND } from './events/edits.js';
import { isSeedMachine } from './restore-invariants.js';
import { minor, storedConfiguration } from './truth.js';
import { flagOf, ModelMachines, ModelMachineTemplates, revisionOf } from './world/manifests.js';
import type { World } from './world/world.js';

type Breach = [invariant: string, what: string] | undefined;

/** By the objects that were made, and not by what was asked for. */
export function revisionOfMachine({ management, flavour }: World, plane, { metadata: { name }, spec }): string {
  const [host, config] = [management.get(ModelMachines, name), management.get(flavour.configs, name)];
  return revisionOf(plane, spec.version, host?.spec.image, config?.spec);
}

export function unallowedMachine(world: World, plane, machine): Breach {
  const { name } = machine.metadata;
  const siblings = world.machines.filter((other) => other.metadata.name !== name);
  // A change has been allowed once the first Machine's in-place update has begun.
  const begun = [...world.updatesBegun].some((one) =>
    siblings.some(({ metadata }) => one === `${metadata.name} ${world.madeFrom.get(name)}`),
  );
  const novel =
    !begun && !siblings.some(({ metadata }) => world.madeFrom.get(metadata.name) === world.madeFrom.get(name));
  const allowed = hasAnnotation(plane, Annotation.allowRepair);
  // The fleet's referee knows whether an override still stands.
  const held = hasAnnotation(plane, Annotation.hold) && !hasAnnotation(plane, Annotation.override);
  // No Machine is made like a seed, so the first beside it follows the present spec.
  if (novel && held && !allowed && !siblings.every(isSeedMachine))
    return ['17 (held)', `${name} brings a held change into the cluster`];
  const worker = world.management.get(Machines, 'pool-1')?.spec.version;
  const leads = siblings.every(({ spec }) => minor(spec.version) < minor(machine.spec.version));
  if (worker && leads && !allowed && minor(machine.spec.version) > minor(worker) + 3)
    return ['version skew', `${name} leaves a worker four minor versions behind`];
  if (world.servers) return undefined;
  const stored = storedConfiguration(world.workload.get(ConfigMaps, 'kubeadm-config'));
  const { clusterConfiguration } = world.management.get(world.flavour.configs, name)?.spec ?? {};
  return stored.kubernetesVersion === machine.spec.version && flagOf(stored) === flagOf(clusterConfiguration)
    ? undefined
    : ['housekeeping', `${name} is created while kubeadm-config is that of another spec`];
}

export function unallowedWrite(world: World, before, after): Breach {
  const { plane, revisions } = world;
  if (!plane || isDeleting(plane)) return undefined;
  if (after.kind === 'Deployment' && hasAnnotation(plane, Annotation.hold))
    return ['17 (held)', "CoreDNS's image changes under a hold"];
  const edited = (configMap): boolean => configMap.data.ClusterConfiguration?.includes(BY_HAND);
  if (after.kind === 'ConfigMap' && edited(before) && !edited(after) && revisions.size === 1)
    return ['housekeeping', 'an edit of kubeadm-config is dropped, although the spec has never changed'];
  if (after.kind !== 'DaemonSet') return undefined;
  const tag = after.spec.template.spec.containers[0].image.split(':')[1];
  const behind = world.machines.some(
    ({ metadata }) => minor(world.hosts.get(metadata.name)?.kubeletVersion ?? tag) < minor(tag),
  );
  return behind ? ['version skew', `kube-proxy is set to ${tag}, ahead of the kubelets`] : undefined;
}

/** Why no Machine could be made, and join. */
export function noReplacement(world: World, plane): string | undefined {
  const { management, spoiledSecrets, etcd, madeFrom } = world;
  if (spoiledSecrets.size > 0) return 'a CA is not usable';
  if (etcd.hasAlarm) return 'etcd takes no writes';
  // Either the spec's or, for a change that has to wait, that of the Machines.
  const revisions = [revisionOf(plane), ...world.machines.map(({ metadata }) => madeFrom.get(metadata.name))];
  const usable = revisions.some((revision) => management.get(ModelMachineTemplates, revision.split(' ')[1]));
  return usable ? undefined : 'there is no template';
}
