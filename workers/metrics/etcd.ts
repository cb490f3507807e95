import { isDeleting } from '../../src/api/objects.js';
import type { Group } from '../../src/control-plane/explain/summary.js';
import { conditionOf } from '../../src/objects/conditions.js';

const ETCD_HEALTHY = 'EtcdClusterHealthy';
const ALARMS = ['NOSPACE', 'CORRUPT'];

/** Undefined for a pool, with external etcd, during deletion and while it is unknown. */
export function isEtcdHealthy(group: Group): boolean | undefined {
  const status = conditionOf(group, ETCD_HEALTHY)?.status ?? 'Unknown';
  return status === 'Unknown' || isDeleting(group) ? undefined : status === 'True';
}

/** Upstream's CRDs have no field for alarms, so they are read from the conditions that name them. */
export function alarmsOf(group: Group): string[] {
  const messages = (group.status?.conditions ?? [])
    .filter(({ type, reason }) => type === ETCD_HEALTHY || reason === 'EtcdAlarm')
    .map(({ message }) => message ?? '');
  return isDeleting(group) ? [] : ALARMS.filter((alarm) => messages.some((message) => message.includes(alarm)));
}
