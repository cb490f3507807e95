import { topologyOf } from '../../api/cluster.js';
import { Annotation } from '../../api/names.js';
import { annotationOf } from '../../api/objects.js';
import { type Next, wait } from '../../objects/step.js';
import { withPrefix } from '../../objects/versions.js';
import type { ControlPlaneState } from '../model/model.js';

/**
 * A ClusterClass's new version may be held up by a hook or by workers, and a Machine made meanwhile would only be
 * replaced again. This holds planned changes, never a repair.
 */
export function topologyGate({ cluster, desired }: ControlPlaneState): Next | undefined {
  const wanted = cluster && topologyOf(cluster)?.version;
  if (!cluster || !wanted) return undefined;
  const step = annotationOf(cluster, Annotation.upgradeStep);
  if ([wanted, step].some((version) => version && withPrefix(version) === desired.version)) return undefined;
  return wait(
    'TopologyVersion',
    `Waiting for version ${step || wanted} to arrive from the topology of Cluster ${cluster.metadata.name}. Its TopologyReconciled condition says what holds it.`,
  );
}
