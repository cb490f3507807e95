import { Clusters } from '../../src/api/cluster.js';
import { Nodes } from '../../src/api/core.js';
import { type Machine, Machines } from '../../src/api/machine.js';
import { Label } from '../../src/api/names.js';
import { isDeleting } from '../../src/api/objects.js';
import { MachineDeployments, MachineSets } from '../../src/api/pool.js';
import type { Selection } from '../../src/clients/kube/kube.js';
import { hasHold } from '../../src/objects/hold.js';
import type { GracePeriods } from '../../src/objects/last-known.js';
import { NAME_ALPHABET, RANDOM_LENGTH } from '../../src/objects/naming.js';
import { isInitialized, pauseOf } from '../../src/standalone/plan.js';
import { BATCH, planPool } from '../../src/standalone/pool/plan.js';
import { setsOf, targetOf } from '../../src/standalone/pool/sets.js';
import { membersOf } from '../../src/standalone/pool/state.js';
import type { PoolView } from '../../src/standalone/pool/view.js';
import type { Ports } from '../ports.js';
import { beside, lifecycleActivities } from './lifecycle.js';

export function poolActivities(ports: Ports, grace: GracePeriods): object {
  const { management } = ports;

  async function partsOf(machines: Machine[], selection: Selection): Promise<PoolView['parts']> {
    const references = machines.flatMap(({ spec }) => [spec.infrastructureRef, spec.bootstrap.configRef ?? []].flat());
    const kinds = new Map(references.map((reference) => [`${reference.kind}.${reference.apiGroup}`, reference]));
    const resources = await Promise.all([...kinds.values()].map((kind) => management.resolve(kind)));
    return Promise.all(
      resources
        .filter((resource) => resource !== undefined)
        .map(async (resource) => ({ resource, objects: await management.list(resource, selection) })),
    );
  }

  return lifecycleActivities(ports, {
    role: 'pool',
    resource: MachineDeployments,
    grace,
    announced: { CreateMachines: 'MachineCreated', DeleteMachines: 'MachineDeleted', Adopt: 'MachinesAdopted' },
    async readAndPlan(pool, reader) {
      const { namespace } = pool.metadata;
      const [cluster, candidates] = await Promise.all([
        management.get(Clusters, beside(pool, pool.spec.clusterName)),
        management.list(MachineSets, { namespace }),
      ]);
      const sets = setsOf(pool, candidates);
      // An edit of the cluster's name is refused, and must not hide the Machines meanwhile.
      const clusterNames = [...new Set([pool, ...sets].map(({ spec }) => spec.clusterName))];
      const selection = { namespace, labels: { [Label.clusterName]: clusterNames } };
      const machines = await management.list(Machines, selection);
      const otherSets = candidates.filter((set) => !sets.includes(set));
      const members = membersOf(pool, sets, machines, otherSets).map(({ machine }) => machine);
      const now = ports.now();
      const stopped = pool.spec.paused || hasHold(pool);
      const { infrastructureRef, bootstrap } = ((stopped && targetOf(pool, sets, now)) || pool).spec.template.spec;
      const acting = !isDeleting(pool) && pauseOf(pool, cluster).status !== 'True';
      const [plane, host, config, parts, nodes] = await Promise.all([
        cluster?.spec.controlPlaneRef && reader.part(cluster.spec.controlPlaneRef),
        reader.template(infrastructureRef),
        bootstrap.configRef && reader.template(bootstrap.configRef),
        partsOf(members, selection),
        cluster && acting && members.length > 0 && isInitialized(cluster)
          ? reader.workload(cluster, (kube) => kube.list(Nodes))
          : undefined,
      ]);
      // After a restore, Machines may serve although their Cluster does not say so yet.
      const unread = members.some(({ spec }) => spec.providerID)
        ? { known: false as const, cause: 'the Cluster is not initialised', since: now }
        : { known: true as const, value: [] };
      const seen = { pool, cluster, plane, sets, otherSets, machines, templates: { host, config }, parts };
      const suffixes = Array.from({ length: BATCH }, () => ports.randomText(NAME_ALPHABET, RANDOM_LENGTH));
      return planPool({ ...seen, nodes: nodes ?? unread, suffixes, grace, now });
    },
  });
}
