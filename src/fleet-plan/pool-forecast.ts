// How a pool's Machines would change. Its limits and checks are the pool role's, which has them from Cluster API.
import type { Cluster } from '../api/cluster.js';
import type { ControlPlane } from '../api/control-plane.js';
import { CustomResourceDefinitions } from '../api/core.js';
import { Machines } from '../api/machine.js';
import type { ContractReference } from '../api/meta.js';
import { Annotation, Label, PacedWait, Prefix } from '../api/names.js';
import { hasAnnotation } from '../api/objects.js';
import { type MachineDeployment, MachineDeployments, MachineSets } from '../api/pool.js';
import type { ProviderObject } from '../api/provider.js';
import { groupOf } from '../api/resource.js';
import type { ProviderResource } from '../clients/kube/kube.js';
import { merged } from '../control-plane/forecast/edits.js';
import type { Forecast } from '../control-plane/forecast/forecast.js';
import { hasHold, heldSentence, holdKeys, holdsOf } from '../objects/hold.js';
import { DEFAULT_GRACE } from '../objects/last-known.js';
import { type Next, wait } from '../objects/step.js';
import { type Part, partOf } from '../standalone/part.js';
import { pauseOf, timeOf } from '../standalone/plan.js';
import { obstacleOf } from '../standalone/pool/preflight.js';
import { setsOf } from '../standalone/pool/sets.js';
import { isOnDelete } from '../standalone/pool/spec.js';
import { type PoolState, poolStateOf } from '../standalone/pool/state.js';
import { countsOf, type Item, type MachineCounts } from './item.js';
import type { Sources } from './sources.js';
import { editOf } from './templates.js';

const SETTLED: Forecast['end'] = { state: 'settled', message: 'The pool matches its spec.' };

export type PoolForecast = Pick<Item, 'hold' | 'holds' | 'notes'> & { machines: MachineCounts; end: Forecast['end'] };

/** `plane` is as it would stand once its own forecast has ended. No workload cluster is read. */
export async function forecastPool(
  sources: Sources,
  written: MachineDeployment,
  cluster: Cluster | undefined,
  plane: ControlPlane | undefined,
): Promise<PoolForecast> {
  const { kube, now } = sources;
  const { namespace } = written.metadata;
  const { infrastructureRef, bootstrap } = written.spec.template.spec;
  const part = async (reference: ContractReference): Promise<Part> => {
    const edit = await editOf(sources, namespace, reference);
    const resource = edit?.resource ?? (await kube.resolve(reference));
    const object = edit?.after ?? (resource && (await kube.get(resource, { namespace, name: reference.name })));
    return partOf(
      undefined,
      reference,
      resource,
      object && (merged({ spec: { template: {} } }, object) as ProviderObject),
    );
  };
  const [definition, candidates, machines, host, config] = await Promise.all([
    kube.get(CustomResourceDefinitions, { name: `${MachineDeployments.plural}.${groupOf(MachineDeployments)}` }),
    kube.list(MachineSets, { namespace }),
    kube.list(Machines, { namespace, labels: { [Label.clusterName]: written.spec.clusterName } }),
    part(infrastructureRef),
    bootstrap.configRef && part(bootstrap.configRef),
  ]);
  const standalone = definition !== undefined && hasAnnotation(definition, Annotation.crdDigest);
  const pool = standalone ? written : underClusterApi(written);
  const [sets, after] = [setsOf(pool, candidates), pool.spec.rollout?.after];
  const state = poolStateOf({
    pool,
    cluster,
    plane: plane && {
      title: `${plane.kind} ${plane.metadata.name}`,
      resource: {} as ProviderResource,
      object: plane as ProviderObject,
    },
    sets,
    otherSets: candidates.filter((set) => !sets.includes(set)),
    machines,
    // What Quorate's bootstrap role cannot boot, Cluster API's may.
    templates: { host, config: standalone || !config?.object ? config : undefined },
    parts: [],
    nodes: { known: true, value: [] },
    suffixes: [],
    grace: DEFAULT_GRACE,
    now: Math.max(now, timeOf(after)),
  });

  const outdated = state.live.filter((worker) => worker.outdated.length > 0);
  const counts = countsOf(state.live.length, outdated.length, state.limits.replicas);
  const stop = stopOf(state, counts);
  return {
    machines: counts,
    ...holdKeys(holdsOf(pool)),
    end: stop
      ? { state: stop.action === 'blocked' ? 'blocked' : 'waiting', reason: stop.code, message: stop.reason }
      : SETTLED,
    notes: [
      timeOf(after) > now && `spec.rollout.after replaces its Machines from ${after}.`,
      hasHold(written) && !standalone && 'Cluster API runs this pool, and honours no hold. Set spec.paused.',
      written.spec.replicas === undefined && `Without spec.replicas, it gets ${state.limits.replicas}.`,
    ].filter((note) => typeof note === 'string'),
  };
}

/** Its webhook gives a pool that is not cluster-autoscaler's one Machine, whatever it had. */
function underClusterApi(pool: MachineDeployment): MachineDeployment {
  const holds = Object.keys(pool.metadata.annotations ?? {}).filter(
    (key) => key === Annotation.hold || key.startsWith(Prefix.hold),
  );
  const autoscaled = [Annotation.autoscalerMinSize, Annotation.autoscalerMaxSize].every((key) =>
    hasAnnotation(pool, key),
  );
  return merged(pool, {
    metadata: { annotations: Object.fromEntries(holds.map((key) => [key, null])) },
    spec: { replicas: pool.spec.replicas ?? (autoscaled ? undefined : 1) },
  });
}

function stopOf(state: PoolState, { replace, add }: MachineCounts): Next | undefined {
  const { pool, cluster, refusals } = state;
  const pause = pauseOf(pool, cluster);
  if (pause.status === 'True') return wait('Paused', pause.message ?? '');
  const found = obstacleOf(state);
  // The MachineSet would be made first.
  const obstacle = found?.code === 'MachineSet' ? undefined : found;
  if (refusals.length > 0 || (obstacle && add > 0)) return obstacle;
  if (replace === 0) return undefined;
  if (hasHold(pool)) return wait(PacedWait.held, heldSentence(pool, holdsOf(pool)));
  if (pool.spec.paused) return wait('RolloutPaused', 'Set spec.paused to false to go on with the rollout.');
  return obstacle ?? (isOnDelete(pool) ? wait('OnDelete', 'Each Machine is replaced once it is deleted.') : undefined);
}
