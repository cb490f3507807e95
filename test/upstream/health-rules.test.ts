// The health rules are tested on a model of upstream's conversion to v1beta1. Here the real webhooks convert.
import { expect, test } from 'vitest';
import { KUBEADM_PROVIDERS, RKE2_PROVIDERS } from '../../bench/upstream/managers.js';
import { groupOf } from '../../src/api/resource.js';
import { CASES, inV1beta1 } from '../support/health-cases.js';
import { besideUpstream } from '../support/upstream/site.js';

const infrastructureRef = { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'MetalMachineTemplate', name: 'a' };
const machineTemplate = { spec: { infrastructureRef } };
const SPECS = {
  KubeadmControlPlane: { version: 'v1.34.3', machineTemplate },
  RKE2ControlPlane: { version: 'v1.34.3+rke2r1', machineTemplate, rolloutStrategy: { type: 'RollingUpdate' } },
  MachineDeployment: {
    clusterName: 'absent',
    selector: { matchLabels: { pool: 'a' } },
    template: {
      metadata: { labels: { pool: 'a' } },
      spec: { clusterName: 'absent', bootstrap: { dataSecretName: 'a' }, infrastructureRef },
    },
  },
};

for (const [providers, kinds] of [
  [KUBEADM_PROVIDERS, ['KubeadmControlPlane', 'MachineDeployment']],
  [RKE2_PROVIDERS, ['RKE2ControlPlane']],
])
  besideUpstream(providers, (site) => {
    test.each(kinds)('the status of a %s is served in v1beta1 as the model has it', async (kind) => {
      const cases = CASES.filter((one) => one.kind === kind);
      const { apiVersion } = cases[0].object;
      const manifest = { apiVersion, kind, metadata: { name: 'sample' }, spec: SPECS[kind] };
      // With no Cluster, no controller writes its status.
      await site().kubectl(['create', '-f', '-'], JSON.stringify(manifest));
      for (const { name, object } of cases) {
        const patch = JSON.stringify([{ op: 'add', path: '/status', value: object.status }]);
        await site().kubectl(['patch', kind, 'sample', '--subresource=status', '--type=json', '-p', patch]);
        const [stored, served] = await Promise.all(
          ['v1beta2', 'v1beta1'].map(async (version) =>
            JSON.parse(await site().kubectl(['get', `${kind}.${version}.${groupOf(object)}`, 'sample', '-o', 'json'])),
          ),
        );
        expect(stored.status.conditions, name).toHaveLength(object.status.conditions.length);
        // Go leaves out a zero, and the rules read none for it.
        const read = ({ status }) => {
          const { observedGeneration, replicas = 0, readyReplicas = 0, conditions, v1beta2 } = status;
          return { observedGeneration, replicas, readyReplicas, conditions, v1beta2 };
        };
        expect(read(served), name).toEqual(read(inV1beta1(stored)));
      }
    });
  });
