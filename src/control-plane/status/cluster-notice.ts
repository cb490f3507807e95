// Upstream's core ignores every event of a paused object, and a control plane that was handed over is paused.
// So an annotation on the Cluster changes with whatever core reads from the control plane.
import type { Cluster } from '../../api/cluster.js';
import type { ControlPlaneStatus } from '../../api/control-plane.js';
import { Annotation } from '../../api/names.js';
import { annotationOf } from '../../api/objects.js';
import { digest } from '../../objects/compare.js';
import { conditionOf } from '../../objects/conditions.js';
import type { ControlPlaneState } from '../model/model.js';
import { isHandedOver } from '../model/pause.js';

/** Core may read the control plane from a cache that is behind the notice, so one that did not take is repeated. */
const MAX_NOTICES = 3;
export const NOTICE_RECHECK_MS = 3_000;

const COUNTERS = ['replicas', 'readyReplicas', 'availableReplicas', 'upToDateReplicas'] as const;
const READ_BY_CORE = ['Available', 'RollingOut', 'ScalingUp', 'ScalingDown', 'Remediating', 'Deleting'];

/** The annotation's new value, when core has to hear of this status. */
export function clusterNotice({ plane, cluster }: ControlPlaneState, status: ControlPlaneStatus): string | undefined {
  if (!cluster || !isHandedOver(plane)) return undefined;
  const facts = [
    plane.metadata.generation,
    status.initialization,
    status.versions?.map(({ version, replicas }) => [version, replicas]),
    COUNTERS.map((counter) => status[counter]),
    READ_BY_CORE.map((type) => conditionOf({ status }, type)).map((found) => [found?.status, found?.message]),
    status.deprecated?.v1beta1?.conditions?.find(({ type }) => type === 'Ready')?.status,
  ];
  const subject = digest(JSON.stringify(facts)).slice(7, 23);
  const [told, count] = annotationOf(cluster, Annotation.controlPlaneChanged)?.split('/') ?? [];
  if (told !== subject) return `${subject}/1`;
  return Number(count) < MAX_NOTICES && isBehind(cluster, status) ? `${subject}/${Number(count) + 1}` : undefined;
}

function isBehind(cluster: Cluster, status: ControlPlaneStatus): boolean {
  const { controlPlane, initialization } = cluster.status ?? {};
  return (
    COUNTERS.some((counter) => controlPlane?.[counter] !== status[counter]) ||
    (status.initialization !== undefined && !initialization?.controlPlaneInitialized) ||
    conditionOf(cluster, 'ControlPlaneAvailable')?.status !== conditionOf({ status }, 'Available')?.status
  );
}
