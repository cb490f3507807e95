import type { Node, Pod } from '../../api/core.js';
import type { MachineDrainRule } from '../../api/drain-rule.js';
import type { KubeObject, LabelSelector } from '../../api/meta.js';
import { Label } from '../../api/names.js';
import { controllerOf, hasAnnotation, isDeleting, selects } from '../../api/objects.js';
import { conditionOf } from '../../objects/conditions.js';
import type { DrainTargets, MachineView } from './view.js';

type DrainBehavior = MachineDrainRule['spec']['drain'];

export function isUnreachable(node: Node): boolean {
  return conditionOf(node, 'Ready')?.status === 'Unknown';
}

export function nameOf({ metadata }: KubeObject): string {
  return `${metadata.namespace}/${metadata.name}`;
}

/** The pods of the lowest order that are still on the Node, and those among them to evict now. */
export function nextBatch(view: MachineView, node: Node, drainTargets: DrainTargets): { awaited: Pod[]; evict: Pod[] } {
  const remaining = drainTargets.pods
    .map((pod) => ({ pod, order: 0, ...behaviorOf(view, drainTargets, pod) }))
    .filter(({ pod, behavior }) => {
      if (behavior === 'Skip') return false;
      // No kubelet will ever report that such a pod has stopped or finished.
      if (isUnreachable(node)) return behavior === 'Drain' && !isDeleting(pod);
      return behavior === 'Drain' || !['Succeeded', 'Failed'].includes(pod.status?.phase ?? '');
    });
  const lowest = Math.min(...remaining.map(({ order }) => order));
  const batch = remaining.filter(({ order }) => order === lowest);
  return {
    awaited: batch.map(({ pod }) => pod),
    evict: batch.filter(({ pod, behavior }) => behavior === 'Drain' && !isDeleting(pod)).map(({ pod }) => pod),
  };
}

function behaviorOf({ machine, cluster, departure }: MachineView, drainTargets: DrainTargets, pod: Pod): DrainBehavior {
  const { namespace, labels } = pod.metadata;
  const owner = controllerOf(pod);
  const comesBack =
    hasAnnotation(pod, 'kubernetes.io/config.mirror') ||
    (owner?.kind === 'DaemonSet' &&
      drainTargets.daemonSets.some((set) => nameOf(set) === `${namespace}/${owner.name}`));
  const asked = labels?.[Label.drain]?.toLowerCase();
  if (comesBack || asked === 'skip') return { behavior: 'Skip' };
  if (asked === 'wait-completed') return { behavior: 'WaitCompleted' };

  const home = drainTargets.namespaces.find(({ metadata }) => metadata.name === namespace);
  const fits = (selector: LabelSelector | undefined, object: KubeObject | undefined): boolean =>
    !selector || (object !== undefined && selects(selector, object));
  const anyOrNone = <T>(terms: T[] = [], test: (term: T) => boolean): boolean => terms.length === 0 || terms.some(test);
  const rule = departure?.rules
    .toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1))
    .find(
      ({ spec }) =>
        anyOrNone(spec.machines, (term) => fits(term.selector, machine) && fits(term.clusterSelector, cluster)) &&
        anyOrNone(spec.pods, (term) => fits(term.selector, pod) && fits(term.namespaceSelector, home)),
    );
  return rule?.spec.drain ?? { behavior: 'Drain' };
}

/** The volumes still attached to a Node, but for those of pods that stay on it. */
export function attachedVolumes(view: MachineView, node: Node, drainTargets: DrainTargets): string[] {
  const staying = drainTargets.pods
    .filter((pod) => behaviorOf(view, drainTargets, pod).behavior === 'Skip')
    .flatMap(({ metadata, spec }) =>
      (spec?.volumes ?? []).map((volume) => `${metadata.namespace}/${volume.persistentVolumeClaim?.claimName}`),
    );
  const byHandle = (handle: string): string =>
    drainTargets.volumes.find(({ spec: { csi } }) => handle === `kubernetes.io/csi/${csi?.driver}^${csi?.volumeHandle}`)
      ?.metadata.name ?? handle;
  const names = new Set([
    ...(node.status?.volumesAttached ?? []).map(({ name }) => byHandle(name)),
    ...drainTargets.attachments
      .filter(({ spec }) => spec.nodeName === node.metadata.name)
      .map(({ metadata, spec }) => spec.source.persistentVolumeName ?? metadata.name),
  ]);
  for (const { metadata, spec } of drainTargets.volumes)
    if (spec.claimRef && staying.includes(`${spec.claimRef.namespace}/${spec.claimRef.name}`))
      names.delete(metadata.name);
  return [...names].sort();
}
