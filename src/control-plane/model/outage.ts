import type { Unknown } from '../../objects/last-known.js';
import type { ControlPlaneState } from './model.js';
import { votersOf } from './quorum.js';

/** The API server answers, but etcd or one of its voters is unreachable. */
export function etcdOutage({ etcd, workload, initialized, etcdUnreadSince }: ControlPlaneState): Unknown | undefined {
  if (!etcd || !workload.known || !initialized) return undefined;
  if (!etcd.known) return etcd;
  const silent = votersOf(etcd.value).some(({ health, connected }) => health === 'unknown' && connected !== false);
  return silent ? { known: false, cause: 'a member is unreachable', since: etcdUnreadSince } : undefined;
}
