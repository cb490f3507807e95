import { Namespaces } from '../api/core.js';
import type { KubeObject } from '../api/meta.js';
import { Annotation } from '../api/names.js';
import { annotationOf } from '../api/objects.js';
import { isA } from '../api/resource.js';

export const KUBE_SYSTEM = { name: 'kube-system' };

/** A cluster is known by this. Its CAs may be shared, and its address reused. */
export function clusterUidIn(workload: KubeObject[]): string | undefined {
  return workload.find((object) => isA(Namespaces, object) && object.metadata.name === KUBE_SYSTEM.name)?.metadata.uid;
}

/** The UID of the cluster that these objects are from, if the control plane has another on record. */
export function otherClusterIn(plane: KubeObject, workload: KubeObject[]): string | undefined {
  const [recorded, found = 'none'] = [annotationOf(plane, Annotation.clusterUid), clusterUidIn(workload)];
  return recorded && recorded !== found ? found : undefined;
}
