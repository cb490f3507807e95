import { Annotation } from '../api/names.js';
import { hasAnnotation } from '../api/objects.js';
import type { Observation, Replica } from '../observe/observation.js';
import { isJoining } from './join.js';
import { type Currency, currencyOf, stampOf } from './up-to-date.js';

/** An observation with the conclusions that several rules share. */
export interface Situation extends Observation {
  stamp: string;
  currency: Map<Replica, Currency>;
  /** The Machines that are not being deleted. */
  active: Replica[];
  /** Of the active ones. */
  outdated: Replica[];
  /** Of all Machines, since deleting one does not stop its join. */
  joining: Replica[];
  /** The first Machine has set the cluster up. This never reverts. */
  initialized: boolean;
  /** Any sign that the cluster has held data. It rules out another `init` and new CAs. */
  holdsData: boolean;
}

export function assess(o: Observation): Situation {
  const { plane, cluster, replicas, workload } = o;
  const stamp = stampOf(o);
  const currency = new Map(replicas.map((replica) => [replica, currencyOf(o, replica, stamp)]));
  const active = replicas.filter(({ deleting }) => !deleting);
  const initialized = Boolean(
    hasAnnotation(plane, Annotation.initialized) ||
      plane.status?.initialization?.controlPlaneInitialized ||
      cluster?.status?.initialization?.controlPlaneInitialized ||
      (workload.known && o.distro.isInitialized(workload.value)),
  );
  const machines = [...replicas.map(({ machine }) => machine), ...o.unowned];
  const joined = replicas.some(({ config }) => config && o.distro.joinToken(config));
  // Spreading into a literal with further keys is several times slower, and this runs on every pass.
  return Object.assign({}, o, {
    stamp,
    currency,
    active,
    outdated: active.filter((replica) => currency.get(replica)?.outdated.length),
    joining: workload.known ? replicas.filter((replica) => isJoining(o, replica)) : [],
    initialized,
    holdsData:
      initialized || o.answers || joined || machines.length > 1 || machines.some(({ status }) => status?.nodeRef),
  });
}
