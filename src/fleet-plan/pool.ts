// What the manifests do to one pool, by its own manifest or by its Cluster's topology.
import type { ControlPlane } from '../api/control-plane.js';
import { MachineDeployments } from '../api/pool.js';
import { holdKeys, holdsOf } from '../objects/hold.js';
import { type ClusterEdit, clusterEdit } from './cluster.js';
import { checkIdentity } from './files.js';
import { type Item, NO_MACHINES, type Place, type Target } from './item.js';
import { forecastPool } from './pool-forecast.js';
import { appliedPool, poolChanges } from './pool-manifest.js';
import type { Sources } from './sources.js';
import { templateEdits } from './templates.js';
import { changesForPool, isIncomplete, NOT_PREDICTED, POOL_LABEL, poolsIn, poolUnder } from './topology.js';

const NOT_PACED = 'A policy paces no pool, so these Machines wait for no turn, window or approval of their own.';

/** A Cluster's control plane, once its own forecast has ended. */
export type PlaneOf = (cluster: ClusterEdit) => Promise<Place & { plane?: ControlPlane }>;

/** Undefined where the manifests change nothing about it, unless it is asked for `anyway`. */
export async function poolItem(
  sources: Sources,
  target: Target,
  planeOf: PlaneOf,
  anyway = false,
): Promise<Item | undefined> {
  const { kind, namespace, name } = target;
  const manifest = sources.files.get(target);
  if (manifest) checkIdentity(manifest);
  const stored = await sources.kube.get(MachineDeployments, { namespace, name });
  const own = manifest ? appliedPool(manifest, stored) : stored;
  if (!own) throw new Error(`namespace ${namespace} has no pool ${name}`);
  const cluster = await clusterEdit(sources, namespace, own.spec.clusterName);
  const entry = own.metadata.labels?.[POOL_LABEL];
  const passedOn = entry ? changesForPool(cluster, entry) : [];
  const { pool, deferredBy } = entry && passedOn.length > 0 ? poolUnder(own, cluster, entry) : { pool: own };
  const changes = [...(stored ? poolChanges(stored, own) : []), ...passedOn];
  const templates = await templateEdits(sources, pool);
  const isEdited = !stored || changes.length > 0;
  const isForecast = anyway || isEdited || templates.created.length > 0;
  if (!isForecast && templates.notes.length === 0) return undefined;

  const { plane, ...place } = await planeOf(cluster);
  const action = stored ? (isEdited ? 'change' : 'none') : 'create';
  const item = {
    kind,
    namespace,
    name,
    cluster: pool.spec.clusterName,
    file: manifest?.file,
    action,
    changes,
    ...place,
  } as const;
  if (passedOn.length > 0 && !poolsIn(cluster.after).some((one) => one.name === entry)) {
    const remove = pool.status?.replicas ?? pool.spec.replicas ?? 0;
    const notes = ["It is no longer in its Cluster's topology."];
    return { ...item, action: 'delete', changes: [], machines: { ...NO_MACHINES, remove }, notes };
  }
  if (!isForecast) return { ...item, machines: NO_MACHINES, ...holdKeys(holdsOf(pool)), notes: templates.notes };

  const { notes, ...outcome } = await forecastPool(sources, pool, cluster.after, plane);
  const incomplete = isIncomplete(changes) || undefined;
  const message = `The annotation ${deferredBy} in the topology keeps the new version from it.`;
  return {
    ...item,
    ...outcome,
    ...(deferredBy && { end: { state: 'waiting', reason: 'UpgradeDeferred', message } }),
    incomplete,
    notes: [
      ...notes,
      ...templates.notes,
      ...(place.policy && outcome.machines.replace > 0 ? [NOT_PACED] : []),
      ...(incomplete ? [NOT_PREDICTED] : []),
    ],
  };
}
