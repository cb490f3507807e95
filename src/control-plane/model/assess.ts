import { Annotation } from '../../api/names.js';
import { hasAnnotation } from '../../api/objects.js';
import { isJoining } from './join.js';
import type { ControlPlaneState, Observation, Replica } from './model.js';
import { checkUpToDate, stampOf } from './up-to-date.js';

/** Being deleted, with nothing of ours to hold it. */
export function isReleased({ distro }: Observation, { deleting, machine }: Replica): boolean {
  return deleting && !hasAnnotation(machine, distro.hook);
}

/** Quorate made it, and so has seen whether it ever came up. Of a restored Machine that is not known. */
export function isOurOwn({ machine }: Replica): boolean {
  return hasAnnotation(machine, Annotation.stamp);
}

export function assess(o: Observation): ControlPlaneState {
  const { plane, cluster, replicas, workload } = o;
  const stamp = stampOf(o);
  const upToDate = new Map(replicas.map((replica) => [replica, checkUpToDate(o, replica, stamp)]));
  const active = replicas.filter(({ deleting }) => !deleting);
  // A first Machine that was given up may still come up for the moment until its host is destroyed.
  const abandoned = replicas.length === 1 && replicas.every((first) => isReleased(o, first) && isOurOwn(first));
  const initialized = Boolean(
    hasAnnotation(plane, Annotation.initialized) ||
      plane.status?.initialization?.controlPlaneInitialized ||
      cluster?.status?.initialization?.controlPlaneInitialized ||
      (workload.known && !abandoned && o.distro.isInitialized(workload.value)),
  );
  const machines = [...replicas.map(({ machine }) => machine), ...o.unowned];
  // The API server of a first Machine is up before its init has ended, and stays up if that fails.
  const ownApi = workload.known && replicas.length === 1 && replicas.every(isOurOwn);
  const joined = replicas.some(({ config }) => config && o.distro.joinToken?.(config));
  // Spreading into a literal with further keys is several times slower, and this runs on every reconcile.
  return Object.assign({}, o, {
    stamp,
    upToDate,
    active,
    outdated: active.filter((replica) => upToDate.get(replica)?.outdated.length),
    unsure: replicas.filter((replica) => upToDate.get(replica)?.unsure),
    joining: workload.known ? replicas.filter((replica) => isJoining(o, replica)) : [],
    initialized,
    holdsData:
      initialized ||
      (o.answers && !ownApi) ||
      joined ||
      machines.length > 1 ||
      machines.some(({ status }) => status?.nodeRef),
  });
}
