import { expect, onTestFinished, test } from 'vitest';
import { KUBEADM_PROVIDERS } from '../../bench/upstream/managers.js';
import { classCluster, VERSION } from '../../bench/upstream/manifests.js';
import { RolloutPolicies } from '../../src/api/rollout-policy.js';
import { isTrue } from '../../src/objects/conditions.js';
import { inPlane } from '../support/cluster.js';
import { eventually, InMemoryCluster } from '../support/upstream/cluster.js';
import { besideUpstream } from '../support/upstream/site.js';

besideUpstream(KUBEADM_PROVIDERS, (site) => {
  test("a wave's soak waits for a topology and its workers, as upstream's core reports them", async () => {
    const cluster = new InMemoryCluster(site(), 'paced');
    onTestFinished(() => cluster.stopWatching());
    const pool = (annotations) => ({
      machineDeployments: [{ class: 'worker', name: 'workers', replicas: 2, metadata: { annotations } }],
    });
    const workers = async () => (await cluster.allMachines()).filter((machine) => !inPlane(machine));
    const versions = async () => (await workers()).map((one) => isTrue(one, 'Available') && one.spec.version);
    const member = async () => (await site().quorate(['explain', 'policy/fleet'])).waves[0].members[0];

    await site().kubectl(['apply', '-f', 'deploy/policy']);
    await cluster.create(classCluster(cluster.name));
    await cluster.settled({ replicas: 3, version: VERSION.old });
    await eventually(async () => expect(await versions()).toEqual([VERSION.old, VERSION.old]));
    await cluster.handover('takeover');
    await cluster.kubectl('label', 'cluster', cluster.name, 'tier=canary');
    const waves = [{ name: 'canary', clusterSelector: { matchLabels: { tier: 'canary' } }, soak: '10s' }];
    const { apiVersion, kind } = RolloutPolicies;
    await site().kube.create(RolloutPolicies, {
      apiVersion,
      kind,
      metadata: { name: 'fleet' },
      spec: { selector: {}, waves },
    });
    await eventually(async () =>
      expect((await site().kube.get(RolloutPolicies, { name: 'fleet' })).status.summary.counts.done).toBe(1),
    );

    const deferred = pool({ 'topology.cluster.x-k8s.io/defer-upgrade': '' });
    await cluster.patch('cluster', { topology: { version: VERSION.new, workers: deferred } });
    await cluster.settled({ replicas: 3, version: VERSION.new });
    await expect(site().quorate(['wait', 'policy/fleet', '--timeout=20s'])).rejects.toThrow('RolloutWorkers');
    expect(await member()).toMatchObject({
      stage: 'soaking',
      message: 'Its soak waits, because its topology is not reconciled.',
    });

    await cluster.patch('cluster', { topology: { workers: pool({ upgraded: 'now' }) } });
    await site().quorate(['wait', 'policy/fleet', '--timeout=8m']);
    const endedAt = Date.now();
    expect(await versions()).toEqual([VERSION.new, VERSION.new]);
    const availableAt = (await workers()).map(({ status }) =>
      Date.parse(status.conditions.find(({ type }) => type === 'Available').lastTransitionTime),
    );
    expect(endedAt - Math.max(...availableAt)).toBeGreaterThanOrEqual(10_000);

    const frozen = await site().quorate(['hold', '-A']);
    expect(frozen.items.map((item) => item.kind)).toEqual(['KubeadmControlPlane']);
  });
});
