// What Cluster API would pass on from a Cluster's topology. Whatever a ClusterClass's patches do is unknown.
import type { ControlPlane } from '../api/control-plane.js';
import type { KubeObject } from '../api/meta.js';
import type { MachineDeployment } from '../api/pool.js';
import { merged } from '../control-plane/forecast/edits.js';
import { isWithin } from '../control-plane/model/fields.js';
import { withPrefix } from '../objects/versions.js';
import { type ClusterEdit, fullTopologyOf, POOLS, type Topology } from './cluster.js';
import type { Change } from './item.js';

export const POOL_LABEL = 'topology.cluster.x-k8s.io/deployment-name';
export const NOT_PREDICTED = 'What the ClusterClass makes of this is not predicted, so more Machines may change.';

const VERSION = 'spec.topology.version';
const PLANE = 'spec.topology.controlPlane';
const WORKERS = 'spec.topology.workers';
const DEFER = 'topology.cluster.x-k8s.io/defer-upgrade';
const HOLD_SEQUENCE = 'topology.cluster.x-k8s.io/hold-upgrade-sequence';

type Entry = NonNullable<NonNullable<Topology['workers']>['machineDeployments']>[number];

export function poolsIn(cluster: ClusterEdit['after']): Entry[] {
  return fullTopologyOf(cluster)?.workers?.machineDeployments ?? [];
}

/** All but those of single pools. */
export function changesForPlane({ changes }: ClusterEdit): Change[] {
  return changes.filter(({ field }) => !isWithin(field, POOLS));
}

export function changesForPool({ changes }: ClusterEdit, entry: string): Change[] {
  const isShared = ({ field }: Change): boolean =>
    isWithin(field, 'spec.topology') && !isWithin(field, PLANE) && !isWithin(field, WORKERS);
  return changes.filter((change) => isShared(change) || isWithin(change.field, `${POOLS}.${entry}`));
}

export function isIncomplete(changes: Change[]): boolean {
  const known =
    /^spec\.topology\.(version|(controlPlane|workers\.machineDeployments\.[^.]+)\.(replicas|metadata\..*))$/;
  return changes.some(({ field, of }) => of && isWithin(field, 'spec.topology') && !known.test(field));
}

export function planeUnder(plane: ControlPlane, { before, after, changes }: ClusterEdit): ControlPlane {
  const [was, is] = [fullTopologyOf(before), fullTopologyOf(after)];
  if (!was || !is) return plane;
  const has = (field: string): boolean => changes.some((change) => change.field === field);
  return merged(withMetadata(plane, was.controlPlane, is.controlPlane), {
    spec: {
      version: has(VERSION) ? withPrefix(is.version) : undefined,
      replicas: has(`${PLANE}.replicas`) ? is.controlPlane?.replicas : undefined,
    },
  });
}

/** `deferredBy` is the annotation that keeps the topology's version from it. */
export function poolUnder(
  pool: MachineDeployment,
  { before, after }: ClusterEdit,
  name: string,
): { pool: MachineDeployment; deferredBy?: string } {
  const entries = poolsIn(after);
  const at = entries.findIndex((entry) => entry.name === name);
  const [was, is] = [poolsIn(before).find((entry) => entry.name === name), entries[at]];
  const has = (annotation: string) => (entry: Entry) => entry.metadata?.annotations?.[annotation] !== undefined;
  const annotation =
    is && has(DEFER)(is) ? DEFER : entries.slice(0, at + 1).some(has(HOLD_SEQUENCE)) ? HOLD_SEQUENCE : undefined;
  const written = fullTopologyOf(after)?.version;
  const version = written && withPrefix(written);
  return {
    pool: merged(withMetadata(pool, was, is), { spec: { replicas: is?.replicas, template: { spec: { version } } } }),
    deferredBy: version === pool.spec.template.spec.version ? undefined : annotation,
  };
}

function withMetadata<T extends KubeObject>(object: T, was: Topology['controlPlane'], is: Topology['controlPlane']): T {
  const patchOf = (key: 'labels' | 'annotations'): object => ({
    ...Object.fromEntries(Object.keys(was?.metadata?.[key] ?? {}).map((name) => [name, null])),
    ...is?.metadata?.[key],
  });
  return merged(object, { metadata: { labels: patchOf('labels'), annotations: patchOf('annotations') } });
}
