import { KubeadmConfigTemplates } from '../../src/api/kubeadm-config.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { LocalMachineTemplates } from '../../src/api/local.js';
import { Annotation, Finalizer, Label } from '../../src/api/names.js';
import { asController, asOwner } from '../../src/api/objects.js';
import { timestamp } from '../../src/objects/conditions.js';
import { DEFAULT_GRACE } from '../../src/objects/last-known.js';
import { removalOf, shortfallOf } from '../../src/standalone/pool/moves.js';
import { planPool } from '../../src/standalone/pool/plan.js';
import { obstacleOf } from '../../src/standalone/pool/preflight.js';
import { currentSet } from '../../src/standalone/pool/sets.js';
import { selectorOf } from '../../src/standalone/pool/spec.js';
import { poolStateOf } from '../../src/standalone/pool/state.js';
import { machineOf, nodeFor, objectOf, poolOf, runningCluster } from './standalone.js';

export const now = Date.parse('2026-12-01T12:00:00Z');

const part = (resource, fields = {}) => ({ title: resource.kind, resource, object: objectOf(resource, 'web', fields) });

/**
 * A pool with a current and an earlier MachineSet. Each word of `workers` is a Machine, oldest first: its name, which
 * begins with `o` in the earlier set, and after colons any of down, booting, marked, chosen, deleting and stale.
 */
export function viewOf(workers: string, { spec = {}, template = {}, annotations = {}, plane = {}, ...rest } = {}) {
  const cluster = runningCluster();
  const metadata = {
    uid: 'pool',
    annotations,
    labels: { [Label.clusterName]: 'edge' },
    ownerReferences: [asOwner(cluster)],
    finalizers: [Finalizer.machineDeployment],
  };
  const pool = poolOf('web', { metadata, spec: { replicas: 3, ...spec }, template });
  pool.spec.selector = selectorOf(pool);
  const earlier = currentSet(poolOf('web', { metadata, template: { version: 'v1.34.0' } }), [], undefined, now);
  const current = currentSet(pool, [earlier], undefined, now);
  for (const set of [earlier, current]) set.metadata.uid = set.metadata.name;

  const made =
    workers.match(/\S+/g)?.map((word, index) => {
      const [name, ...traits] = word.split(':');
      const has = (...some) => some.some((trait) => traits.includes(trait));
      const conditions = [
        ...['Ready', 'Available'].map((type) => ({ type, status: has('down', 'booting') ? 'False' : 'True' })),
        ...(has('marked') ? ['HealthCheckSucceeded', 'OwnerRemediated'] : []).map((type) => ({
          type,
          status: 'False',
        })),
      ];
      const machine = machineOf(name, {
        metadata: {
          creationTimestamp: timestamp(now - 60_000 + index * 1_000),
          deletionTimestamp: has('deleting') ? timestamp(now) : undefined,
          annotations: has('chosen') ? { [Annotation.deleteMachine]: '' } : {},
          ownerReferences: [asController(name.startsWith('o') ? earlier : current)],
        },
        spec: { providerID: `test://${name}`, bootstrap: { dataSecretName: name } },
        status: { conditions, nodeRef: has('booting') ? undefined : { name } },
      });
      const node = nodeFor(name, [{ type: 'Ready', status: has('down', 'stale') ? 'False' : 'True' }]);
      return { machine, nodes: has('booting') ? [] : [node] };
    }) ?? [];
  const { wanted = 'v1.34.3', running = [wanted] } = plane;
  return {
    now,
    grace: DEFAULT_GRACE,
    pool,
    cluster,
    plane: part(KubeadmControlPlanes, {
      spec: { version: wanted },
      status: { versions: running.map((version) => ({ version })) },
    }),
    sets: [current, earlier],
    otherSets: [],
    machines: made.map(({ machine }) => machine),
    templates: { host: part(LocalMachineTemplates), config: part(KubeadmConfigTemplates) },
    parts: [],
    nodes: { known: true, value: made.flatMap(({ nodes }) => nodes) },
    suffixes: ['bbbbb', 'ccccc', 'ddddd'],
    ...rest,
  };
}

/** As in `-o1 -o2 +1`. */
export function movesOf(view) {
  const poolState = poolStateOf(view);
  const obstacle = obstacleOf(poolState);
  const leaving = removalOf(poolState, obstacle)?.workers.map(({ name }) => `-${name}`) ?? [];
  return [...leaving, ...(!obstacle && shortfallOf(poolState) ? [`+${shortfallOf(poolState)}`] : [])].join(' ');
}

export const saidOf = (view, type) => planPool(view).desiredConditions.find((verdict) => verdict.type === type);
