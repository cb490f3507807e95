import type { Node } from '../api/core.js';
import type { Machine } from '../api/machine.js';
import { Label } from '../api/names.js';
import { annotationOf, isDeleting } from '../api/objects.js';
import { listed } from '../api/text.js';
import { conditionOf } from '../objects/conditions.js';
import { minorOf } from '../objects/versions.js';

export function workersAmong(machines: Machine[]): Machine[] {
  return machines.filter((machine) => !isDeleting(machine) && !(Label.controlPlane in (machine.metadata.labels ?? {})));
}

const namesOf = (objects: (Machine | Node)[]): string[] => objects.map(({ metadata }) => metadata.name);

/** Before a restore. A kubelet does not register a second time, and join tokens made since are gone. */
export function affectedWorkers(
  workers: Machine[],
  { time, kubernetesVersion = '' }: { time?: string; kubernetesVersion?: string },
): { unknownToData: string[]; tooNew: string[] } {
  const isLater = ({ metadata, status }: Machine): boolean =>
    !status?.nodeRef || Date.parse(metadata.creationTimestamp ?? '') > Date.parse(time ?? '');
  return {
    unknownToData: namesOf(workers.filter(isLater)),
    tooNew: namesOf(workers.filter(({ spec }) => minorOf(spec.version ?? '') > minorOf(kubernetesVersion))),
  };
}

/** Cluster API's Nodes whose Machine has gone since. A new management cluster knows no Machine, so one that reports stays. */
export function nodesOfGoneMachines(nodes: Node[], machines: Machine[]): Node[] {
  const known = new Set(namesOf(machines));
  return nodes.filter((node) => {
    const machine = annotationOf(node, 'cluster.x-k8s.io/machine');
    return machine !== undefined && !known.has(machine) && conditionOf(node, 'Ready')?.status === 'Unknown';
  });
}

/** After a restore, as sentences. */
export function workerNotes(nodes: Node[], machines: Machine[]): string[] {
  const [registered, known] = [new Set(namesOf(nodes)), new Set(namesOf(machines))];
  const lost = workersAmong(machines).filter(({ status }) => status?.nodeRef && !registered.has(status.nodeRef.name));
  const strays = nodes.filter((node) => !known.has(annotationOf(node, 'cluster.x-k8s.io/machine') ?? ''));
  const foreign = strays.filter((node) => !machines.some(({ status }) => status?.nodeRef?.name === node.metadata.name));
  return [
    ...(lost.length > 0
      ? [
          `The restored data has no Node for ${listed(namesOf(lost))}. Unless a MachineHealthCheck replaces them, run quorate replace on each.`,
        ]
      : []),
    ...(foreign.length > 0
      ? [`No Machine has the Node ${listed(namesOf(foreign))}. Delete each one whose host is gone.`]
      : []),
  ];
}
