import { Machines } from '../../api/machine.js';
import { isDeleting } from '../../api/objects.js';
import { isA } from '../../api/resource.js';
import { listed } from '../../api/text.js';
import { conditionOf, timestamp } from '../../objects/conditions.js';
import { type Next, wait } from '../../objects/step.js';
import { componentTypes } from '../model/health.js';
import { mayServeApi } from '../model/kubelet-restart.js';
import type { ControlPlaneState, Replica } from '../model/model.js';

/** From when its address was withdrawn. A host that never joins must not hold a server for ever. */
const TIMEOUT_MS = 20 * 60_000;

/**
 * A server stays while a host that may have been given its address has not joined. Boot data is secret and is not
 * read, so every host that is on its way counts.
 */
export function joinAddressInUse(s: ControlPlaneState, replica: Replica): Next | undefined {
  if (!s.desired.joinsThroughServers || !mayServeApi(s, replica) || (s.etcd && !replica.member)) return undefined;
  const { name, machine } = replica;
  if (s.distro.isOffered?.(s, replica))
    return wait('JoinAddress', `${name} stays until status no longer gives its address to new hosts.`, { poll: true });

  // Its address was withdrawn when Quorate last saw it leave health, which a deletion does at the latest.
  const health = conditionOf(machine, componentTypes(s)[0] ?? '');
  const withdrawnAt = health?.status === 'True' ? s.now : Date.parse(health?.lastTransitionTime ?? '') || s.now;
  const until = withdrawnAt + TIMEOUT_MS;
  const pending = [
    ...s.workers.filter((worker) => isA(Machines, worker)),
    ...s.active.map((other) => other.machine),
  ].filter((other) => !isDeleting(other) && !other.status?.nodeRef);
  if (pending.length === 0 || until <= s.now) return undefined;
  const names = listed(pending.map(({ metadata }) => metadata.name));
  return wait(
    'JoinAddress',
    `${name} stays for ${names}, which may be joining through its address, until ${timestamp(until)} at the latest. Deleting a Machine that will never join ends the wait.`,
    { until, poll: true },
  );
}
