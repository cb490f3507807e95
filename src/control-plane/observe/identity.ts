import { Namespaces, type Node, Nodes } from '../../api/core.js';
import type { Machine } from '../../api/machine.js';
import type { KubeObject } from '../../api/meta.js';
import { Annotation } from '../../api/names.js';
import { annotationOf } from '../../api/objects.js';
import { isA } from '../../api/resource.js';
import { sameInstance } from './nodes.js';

export const KUBE_SYSTEM = { name: 'kube-system' };

/** A cluster is known by this. Its CAs may be shared, and its address reused. */
export function clusterUidIn(workload: KubeObject[]): string | undefined {
  return workload.find((object) => isA(Namespaces, object) && object.metadata.name === KUBE_SYSTEM.name)?.metadata.uid;
}

/** The UID of the cluster that these objects are from, if that is not the control plane's. */
export function otherClusterIn(
  plane: KubeObject,
  workload: KubeObject[],
  machines: Machine[] = [],
): string | undefined {
  const [recorded, found = 'none'] = [annotationOf(plane, Annotation.clusterUid), clusterUidIn(workload)];
  const isOther = recorded ? recorded !== found : hasOnlyForeignNodes(workload, machines);
  return isOther ? found : undefined;
}

/** Until a UID is on record, the provider IDs have to do. Names and addresses may be another cluster's too. */
function hasOnlyForeignNodes(workload: KubeObject[], machines: Machine[]): boolean {
  const nodes = workload.filter((object) => isA(Nodes, object));
  const mayBeOurs = (node: Node): boolean =>
    machines.some((machine) =>
      node.spec?.providerID ? sameInstance(machine, node) : machine.status?.nodeRef?.name === node.metadata.name,
    );
  const linked = machines.some(({ spec, status }) => spec.providerID && status?.nodeRef);
  return linked && nodes.length > 0 && !nodes.some(mayBeOurs);
}
