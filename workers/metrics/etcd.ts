import type { DatabaseSize } from '../../src/api/etcd.js';
import { isDeleting } from '../../src/api/objects.js';
import type { Group } from '../../src/control-plane/explain/summary.js';
import { conditionOf } from '../../src/objects/conditions.js';
import type { Definition, Sample } from './gauges.js';
import type { Scraped } from './scraped.js';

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

function ofMembers(field: keyof DatabaseSize): (scraped: Scraped) => Sample[] {
  return ({ fleet, group }) =>
    (fleet.databaseSizes?.(group) ?? []).map(([node, size]) => [size[field], { member: node }]);
}

export const ETCD_GAUGES: Definition<Scraped>[] = [
  {
    name: 'quorate_fault_tolerance',
    help: 'How many more etcd voters may fail before quorum is lost',
    read: ({ summary }) => [[summary.etcd?.canLose]],
  },
  { name: 'quorate_etcd_voters', help: 'Voting members of etcd', read: ({ summary }) => [[summary.etcd?.voters]] },
  {
    name: 'quorate_etcd_voters_alive',
    help: 'Voting members of etcd that are alive',
    read: ({ summary }) => [[summary.etcd?.alive]],
  },
  {
    name: 'quorate_etcd_healthy',
    help: 'Whether every Machine has a healthy etcd member and every member a Machine; absent while that is unknown',
    read({ group }) {
      const healthy = isEtcdHealthy(group);
      return healthy === undefined ? [] : [[Number(healthy)]];
    },
  },
  {
    name: 'quorate_etcd_alarm',
    help: '1 while an etcd member has this alarm',
    labels: ['alarm'],
    read: ({ group }) => alarmsOf(group).map((alarm) => [1, { alarm }]),
  },
  {
    name: 'quorate_etcd_db_size_bytes',
    help: "The size of an etcd member's database, which its quota limits",
    labels: ['member'],
    read: ofMembers('dbSize'),
  },
  {
    name: 'quorate_etcd_db_size_in_use_bytes',
    help: 'How much of that a defragmentation would leave',
    labels: ['member'],
    read: ofMembers('dbSizeInUse'),
  },
  {
    name: 'quorate_etcd_db_quota_bytes',
    help: 'The size at which an etcd member raises NOSPACE',
    labels: ['member'],
    read: ofMembers('dbSizeQuota'),
  },
];
