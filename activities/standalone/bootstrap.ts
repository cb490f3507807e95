import { Clusters } from '../../src/api/cluster.js';
import { ConfigMaps, Secrets } from '../../src/api/core.js';
import { KubeadmConfigs } from '../../src/api/kubeadm-config.js';
import { Machines } from '../../src/api/machine.js';
import { controllerOf, isControlledBy } from '../../src/api/objects.js';
import type { GracePeriods } from '../../src/objects/last-known.js';
import { secretsNeeded } from '../../src/standalone/bootstrap/cloud-config.js';
import { lockName } from '../../src/standalone/bootstrap/init-lock.js';
import { isPublished, planBootstrap, planIdle } from '../../src/standalone/bootstrap/plan.js';
import { tokenInCare } from '../../src/standalone/bootstrap/token.js';
import type { BootstrapView, Sources } from '../../src/standalone/bootstrap/view.js';
import { isControlPlaneMachine } from '../../src/standalone/ownership.js';
import { pauseOf } from '../../src/standalone/plan.js';
import type { Ports } from '../ports.js';
import { beside, lifecycleActivities } from './lifecycle.js';
import { machinesOf } from './machines-of.js';

const TOKEN_ALPHABET = 'abcdefghijklmnopqrstuvwxyz0123456789';

type Seen = Pick<BootstrapView, 'config' | 'machine' | 'cluster'>;

export function bootstrapActivities(ports: Ports, grace: GracePeriods, tokenTtlMs: number): object {
  const { management } = ports;

  async function sourcesOf({ config, machine, cluster }: Seen): Promise<Sources> {
    const { name: clusterName } = cluster.metadata;
    const needed = secretsNeeded(config.spec ?? {}, clusterName, isControlPlaneMachine(machine));
    const names = [...new Set(needed.map(({ name }) => name))];
    const secrets = await Promise.all(names.map((name) => management.get(Secrets, beside(config, name))));
    // In this order, a holder that is missing from the list is really gone.
    const lock = await management.get(ConfigMaps, beside(config, lockName(clusterName)));
    return {
      secrets: secrets.filter((secret) => secret !== undefined),
      lock,
      machines: await machinesOf(management, cluster),
      freshToken: `${ports.randomText(TOKEN_ALPHABET, 6)}.${ports.randomText(TOKEN_ALPHABET, 16)}`,
    };
  }

  return lifecycleActivities(ports, {
    role: 'bootstrap',
    resource: KubeadmConfigs,
    grace,
    async readAndPlan(config, reader) {
      const owner = controllerOf(config);
      const machine =
        owner?.kind === Machines.kind ? await management.get(Machines, beside(config, owner.name)) : undefined;
      if (!machine || !isControlledBy(config, machine)) return planIdle(config);
      const [cluster, data] = await Promise.all([
        management.get(Clusters, beside(config, machine.spec.clusterName)),
        management.get(Secrets, beside(config, config.metadata.name)),
      ]);
      if (!cluster || pauseOf(config, cluster).status === 'True') return planIdle(config, machine, cluster);

      const seen = { config, machine, cluster, data };
      const care = tokenInCare(config, machine);
      const [sources, token] = await Promise.all([
        isPublished(seen) ? undefined : sourcesOf(seen),
        care && reader.workload(cluster, (kube) => kube.get(Secrets, care.key)),
      ]);
      return planBootstrap({ ...seen, sources, token, tokenTtlMs, now: ports.now() });
    },
  });
}
