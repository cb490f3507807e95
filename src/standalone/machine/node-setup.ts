import { type Node, Nodes, type Taint } from '../../api/core.js';
import type { Machine } from '../../api/machine.js';
import { annotationOf, controllerOf } from '../../api/objects.js';
import { same } from '../../objects/compare.js';
import { textChanges } from '../../objects/metadata.js';
import type { Effect } from '../plan.js';

type Texts = Record<string, string>;

/** Keeps pods off a new worker until it has its Machine's labels. */
export const UNINITIALIZED: Taint = { key: 'node.cluster.x-k8s.io/uninitialized', effect: 'NoSchedule' };

const LABELS =
  /^(node-role\.kubernetes\.io|([^/]+\.)?(node-restriction\.kubernetes\.io|node\.cluster\.x-k8s\.io))(\/|$)/;
const ANNOTATIONS = /^([^/]+\.)?node\.cluster\.x-k8s\.io(\/|$)/;

/** Upstream's annotations on a Node. The `-from-machine` ones list what was copied, so that it can be taken back. */
const note = (name: string): string => `cluster.x-k8s.io/${name}`;

/** The write that gives a Node its Machine's labels, annotations and taints, unless it has them. */
export function nodeSetup(machine: Machine, node: Node): Effect | undefined {
  const copied = (what: string): string[] | undefined => annotationOf(node, note(`${what}-from-machine`))?.split(',');
  const labels = matching(machine.metadata.labels, LABELS);
  const annotations = matching(machine.metadata.annotations, ANNOTATIONS);
  const always = machine.spec.taints?.filter(({ propagation }) => propagation === 'Always') ?? [];
  const owner = controllerOf(machine);
  const notes = {
    [note('cluster-name')]: machine.spec.clusterName,
    [note('cluster-namespace')]: machine.metadata.namespace ?? '',
    [note('machine')]: machine.metadata.name,
    ...(owner && { [note('owner-kind')]: owner.kind, [note('owner-name')]: owner.name }),
    [note('labels-from-machine')]: Object.keys(labels).sort().join(),
    [note('annotations-from-machine')]: Object.keys(annotations).sort().join(),
    [note('taints-from-machine')]: always.map(idOf).sort().join(),
  };
  const metadata = {
    labels: textChanges(node.metadata.labels, labels, copied('labels')),
    annotations: textChanges(node.metadata.annotations, { ...annotations, ...notes }, copied('annotations')),
  };

  const present = node.spec?.taints ?? [];
  const earlier = copied('taints');
  const wanted = (earlier ? always : (machine.spec.taints ?? [])).map(({ propagation: _, ...taint }) => taint);
  const kept = present.flatMap((taint): Taint[] => {
    const id = idOf(taint);
    const update = wanted.find((one) => idOf(one) === id);
    if (update) return [(update.value ?? '') === (taint.value ?? '') ? taint : update];
    // A taint that has changed to `OnInitialization` is no longer kept up, and not taken back either.
    const dropped = earlier?.includes(id) && !machine.spec.taints?.some((one) => idOf(one) === id);
    return dropped || id === idOf(UNINITIALIZED) ? [] : [taint];
  });
  const taints = [...kept, ...wanted.filter((one) => !present.some((taint) => idOf(taint) === idOf(one)))];

  if (!metadata.labels && !metadata.annotations && same(taints, present)) return undefined;
  return { verb: 'patch', inWorkload: true, resource: Nodes, object: node, patch: { metadata, spec: { taints } } };
}

function idOf({ key, effect }: Taint): string {
  return `${key}:${effect}`;
}

function matching(texts: Texts = {}, pattern: RegExp): Texts {
  return Object.fromEntries(Object.entries(texts).filter(([key]) => pattern.test(key)));
}
